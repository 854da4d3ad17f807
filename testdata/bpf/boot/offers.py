#!/usr/bin/env python3
"""Makes check/offers.txt from what run.sh prints without objects.

usage: offers.py VERSION=FILE... > check/offers.txt, oldest kernel first
"""
import collections
import sys

versions, files = zip(*(argument.split("=") for argument in sys.argv[1:]))
answers = collections.defaultdict(dict)
for column, path in enumerate(files):
    with open(path) as rows:
        for row in rows:
            _, context, name, answer = row.split()
            answers[context, name][column] = answer[0]

lines = collections.defaultdict(list)
for (context, name), given in answers.items():
    # A kernel that lacks the helper, hook or program type takes its nearest neighbour's answer.
    pattern = "".join(given[min(given, key=lambda other: abs(other - column))] for column in range(len(files)))
    if len(set(pattern)) > 1:
        head, item = (context, name) if context.startswith("lsm") else (name, context)
        lines[head, pattern].append(item)

print(*versions)
for (head, pattern), items in sorted(lines.items()):
    print(pattern, head, *sorted(items))
