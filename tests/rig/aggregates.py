"""Aggregates as the manual defines them, from a list of all that has happened."""

import math

DAY = 86400
START = 1_780_000_000
WINDOWS = {"1h": 3600, "1d": DAY}
SETTINGS = {"by": ["card", "shop"], "windows": list(WINDOWS)}


class Reference:
    """For features `card`, `shop` and `amount`. Times are in seconds, and ascend."""

    def __init__(self):
        self.now, self.classes, self.pasts = 0, set(), {}

    def event(self, features, time):
        """The features that it gains, without the missing ones."""
        self.now = time
        found = {"hour": time // 3600 % 24, "weekday": (time // DAY - 4) % 7}
        for field in SETTINGS["by"]:
            if features.get(field) is not None:
                past = self._past(field, features)
                found |= {f"{field}.{name}": value for name, value in self._describe(past, features, field)}
                self.pasts[field, str(features[field])] = [*past, (time, features)]
        return {f"aggregates.{name}": value for name, value in found.items()}

    def label(self, features, label):
        self.classes.add(label)
        for field in SETTINGS["by"]:
            if past := self._past(field, features):
                past.append((self.now, label))

    def erase(self, value):
        for field in SETTINGS["by"]:
            self.pasts.pop((field, value), None)

    def _past(self, field, features):
        past = self.pasts.get((field, str(features.get(field))), [])
        return past if past and self.now - past[-1][0] <= 4 * DAY else []

    def _describe(self, past, features, field):
        events = [(time, what) for time, what in past if isinstance(what, dict)]
        labels = [(time, what) for time, what in past if isinstance(what, str)]
        amounts = [(time, what["amount"]) for time, what in events if what.get("amount") is not None]
        if events:
            yield "since", self.now - events[-1][0]
        other = "shop" if field == "card" else "card"
        if features.get(other) is not None:
            yield f"new.{other}", float(all(str(it.get(other)) != str(features[other]) for _, it in events))
        for name, window in WINDOWS.items():

            def total(items, value=lambda _: 1, window=window):
                return sum(value(what) * math.exp((time - self.now) / window) for time, what in items)

            yield f"count.{name}", total(events)
            yield f"labels.{name}", total(labels)
            if total(amounts) >= 0.02:
                yield f"mean.amount.{name}", (mean := total(amounts, float) / total(amounts))
                if features.get("amount") is not None:
                    yield f"ratio.amount.{name}", features["amount"] / mean
            for label in self.classes if total(labels) >= 0.02 else ():
                yield f"share.{label}.{name}", total(labels, label.__eq__) / total(labels)


def gained(table, rows):
    """The aggregates in these rows of a table, without the missing ones."""
    return [
        {
            table.names[table.columns[cell]]: table.numbers[cell]
            for cell in range(table.starts[row], table.starts[row + 1])
            if table.names[table.columns[cell]].startswith("aggregates.")
            and not math.isnan(table.numbers[cell])
        }
        for row in rows
    ]


def payment(chance):
    features = {
        "card": chance.choice([7, "7", "007", *(f"c{n}" for n in range(12))]),
        "shop": f"s{chance.randrange(6)}",
        "amount": round(chance.uniform(1, 200), 2),
    }
    return {name: value for name, value in features.items() if chance.random() > 0.05}
