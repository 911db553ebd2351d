"""Shoal's aggregates by key for River, in a store with `get`, `set` and `delete`."""

import math

KEYS, WINDOWS, RECENT = ("card", "terminal"), (3600, 86400, 7 * 86400, 30 * 86400), 24
EVENTS, TOTAL, LABELS, FRAUDS = range(4)


def serve(model, record, state):
    """Answer an event, or learn a label with the features that its event was served with."""
    if "label" in record:
        return learn(model, record, state)
    given, now = record["features"], record["time"] / 1000
    features = {"amount": given["amount"], "hour": now // 3600 % 24, "weekday": (now // 86400 + 3) % 7}
    for key, other in zip(KEYS, reversed(KEYS), strict=True):
        history = faded(state.get(f"{key}={given[key]}"), now)
        features |= describe(key, history, given["amount"], given[other], now)
        for sums in history["sums"]:
            sums[EVENTS] += 1
            sums[TOTAL] += given["amount"]
        recent = [given[other], *(value for value in history["recent"] if value != given[other])]
        state.set(f"{key}={given[key]}", history | {"last": now, "recent": recent[:RECENT]})
    state.set(record["id"], {"features": features, "keys": [f"{key}={given[key]}" for key in KEYS]})
    probabilities = model.predict_proba_one(features)
    predicted = max(probabilities, key=probabilities.get, default=None)
    return {"id": record["id"], "predicted": predicted, "probabilities": probabilities}


def learn(model, label, state):
    event = state.get(label["id"])
    state.delete(label["id"])
    model.learn_one(event["features"], label["label"])
    for key in event["keys"]:
        history = faded(state.get(key), label["time"] / 1000)
        for sums in history["sums"]:
            sums[LABELS] += 1
            sums[FRAUDS] += label["label"] == "fraud"
        state.set(key, history)


def faded(history, now):
    if history is None:
        return {"time": now, "last": None, "recent": [], "sums": [[0.0] * 4 for _ in WINDOWS]}
    fadings = [math.exp((history["time"] - now) / window) for window in WINDOWS]
    sums = [[each * fading for each in sums] for sums, fading in zip(history["sums"], fadings, strict=True)]
    return history | {"time": now, "sums": sums}


def describe(key, history, amount, other, now):
    features = {f"{key} new": float(other not in history["recent"])}
    if history["last"]:
        features[f"{key} since"] = now - history["last"]
    for window, (events, total, labels, frauds) in zip(WINDOWS, history["sums"], strict=True):
        features[f"{key} {window} count"], features[f"{key} {window} labels"] = events, labels
        if events >= 0.02 and total:
            features[f"{key} {window} mean"] = total / events
            features[f"{key} {window} ratio"] = amount * events / total
        if labels >= 0.02:
            features[f"{key} {window} share"] = frauds / labels
    return features
