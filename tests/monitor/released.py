"""What the first release's `offby watch` read to make tests/fixtures/v1/watch-*.offby.

It read the first `CUT` messages, and printed the released-*.jsonl beside this file.
"""

import json
import random

CUT = 1500
OPTIONS = {
    "labels": "--time t --id id --by route --pred a --pred b --reference 200",
    "pairs": "--time t --time-format s --window 1h --window 1d --pred a --metric rmsle,p90",
}


def events(name):
    rng, timed = random.Random(0), []
    for i in range(2000):
        t, y = 1_700_000_000 + 70 * i, rng.uniform(50, 150)
        guess = {"id": i, "t": t, "route": rng.choice(["x", 7, None])}
        guess |= {
            "a": y + rng.uniform(-1, 1) * (5 if i > 500 else 1),
            "b": y + 2 if i % 50 else None,
        }
        if name == "pairs":
            timed.append((t, guess | {"y_true": y}))
            continue
        later = t + rng.randrange(-300, 900)
        timed += [(t, guess)] + [(later, {"id": i, "t": later, "y_true": y})] * (i % 20 > 0)
    return [json.dumps(event).encode() for _, event in sorted(timed, key=lambda one: one[0])]
