// Renews the page in place. A reload would lose the reader's place, and if the monitor had died it
// would leave the browser's error page where the last figures were.
const PAUSE_MS = 3000;
const PATIENCE_MS = 45000;
let heard = new Date();
let shown = document.querySelector("main").innerHTML;

async function renew() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [health, main] = [page.getElementById("health"), page.querySelector("main")];
  if (!health || !main) throw new Error("not the monitor's page");
  document.getElementById("health").replaceWith(health);
  heard = new Date();
  if (main.innerHTML === shown) return;
  shown = main.innerHTML;
  const wereOpen = [...document.querySelectorAll("details")].map((part) => part.open);
  main.querySelectorAll("details").forEach((part, i) => (part.open = wereOpen[i]));
  const offsets = [...document.querySelectorAll(".scroll")].map((table) => table.scrollLeft);
  document.querySelector("main").replaceWith(main);
  main.querySelectorAll(".scroll").forEach((table, i) => (table.scrollLeft = offsets[i]));
}

function showSilence() {
  const health = document.getElementById("health");
  const [heading, text] = [document.createElement("h2"), document.createElement("p")];
  heading.textContent = "The monitor does not answer";
  text.textContent = `What is below is from ${heard.toISOString().slice(11, 19)} UTC.`;
  health.className = "bad";
  health.firstChild.replaceChildren(heading, text);
}

async function keepUp() {
  if (!document.hidden) await renew().catch(showSilence);
  setTimeout(keepUp, PAUSE_MS);
}
setTimeout(keepUp, PAUSE_MS);
