"""The attentional LSTM and the combiners as their papers write them, a vector at a time."""

import numpy as np

BOS = 1


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def combined(kind, p, c1, c2, z):
    w = {name: value["kernel"] for name, value in p.items() if isinstance(value, dict)}
    if kind == "concat":
        return np.r_[c1, c2] @ w["merge"] + p["merge_bias"]
    if kind == "gate":
        r = np.tanh(np.r_[c1, c2] @ w["gate"]) + p["gate_bias"]
        return r * (c1 @ w["gated_context"]) + (1 - r) * (c2 @ w["gated_sentence"])
    pairs, any_bias = (("context", c1), ("sentence", c2)), 0.7
    beta = softmax(np.array([p["energy"] @ np.tanh(z @ w["query"] + c @ w[f"{k}_key"]) + any_bias for k, c in pairs]))
    return sum(share * (c @ w[f"{k}_value"]) for share, (k, c) in zip(beta, pairs, strict=True))


def lstm(gates, cell):
    i, f, g, o = np.split(gates, 4)
    cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(cell), cell


def encode(p, xs):
    """The top layer's states, and each layer's final output and cell."""

    def read(name, xs):
        h = c = np.zeros(len(p[f"{name}_bias"]) // 4)
        states = []
        for x in xs:
            h, c = lstm(x @ p[f"{name}_input"]["kernel"] + h @ p[f"{name}_state"]["kernel"] + p[f"{name}_bias"], c)
            states.append(h)
        return states, h, c

    finals = []
    for layer in range(2):
        ahead, back = read(f"forward_{layer}", xs), read(f"backward_{layer}", xs[::-1])
        xs = [np.r_[a, b] for a, b in zip(ahead[0], back[0][::-1], strict=True)]
        finals.append((np.r_[ahead[1], back[1]], np.r_[ahead[2], back[2]]))
    return np.array(xs), finals


def logits(p, kind, example):
    table, d = p["embedding"], p["decoder"]
    width = table.shape[1]

    def attend(name, states, z):
        return softmax(states @ d[f"{name}_keys"]["kernel"] @ z) @ states if len(states) else np.zeros(width)

    source, layers = encode(p["encoder"], table[example.source] * width**0.5)
    feed, rows = np.zeros(width), []
    for token in [BOS, *example.target[:-1]]:
        z, extra = feed, table[token] * width**0.5 @ d["embedding_input"]["kernel"]
        for layer, (h, c) in enumerate(layers):
            layers[layer] = lstm(np.r_[z, h] @ d[f"cells_{layer}"]["kernel"] + d[f"bias_{layer}"] + extra, c)
            z, extra = layers[layer][0], 0
        c = attend("source", source, z)
        if kind != "none":
            context, _ = encode(p["context_encoder"], table[example.context] * width**0.5)
            c = combined(kind, d["combiner_weights"], attend("context", context, z), c, z)
        feed = np.tanh(np.r_[c, z] @ d["attentional"]["kernel"])
        rows.append(4 * table @ feed)
    return np.array(rows)
