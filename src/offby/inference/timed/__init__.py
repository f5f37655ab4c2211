"""Drift on time: judges steps of summed errors against a reference. docs/drift.md has the method.

detector  holds the table of steps, in any order, and says which may be judged
judge     walks through them in order: learns, raises and clears
charts    reads trailing blocks of the whole stream against a `reference`
segments  does the same for each segment, and finds the causes
"""
