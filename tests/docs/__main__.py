from collections import Counter

from tests.docs.ledger import standings

rows = list(standings())
for block, group, how in rows:
    print(f"{block!s:<36}{group:<13}{how}")
print(", ".join(f"{count} {group}" for group, count in Counter(group for _, group, _ in rows).most_common()))
