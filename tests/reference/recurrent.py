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


def decode(d, source, layers, xs, kind="none", context=None):
    """The attentional output after each of the embeddings `xs`."""
    width = source.shape[1]

    def attend(name, states, z):
        return softmax(states @ d[f"{name}_keys"]["kernel"] @ z) @ states if len(states) else np.zeros(width)

    feed, rows = np.zeros(width), []
    for x in xs:
        z, extra = feed, x @ d["embedding_input"]["kernel"]
        for layer, (h, c) in enumerate(layers):
            layers[layer] = lstm(np.r_[z, h] @ d[f"cells_{layer}"]["kernel"] + d[f"bias_{layer}"] + extra, c)
            z, extra = layers[layer][0], 0
        c = attend("source", source, z)
        if kind != "none":
            c = combined(kind, d["combiner_weights"], attend("context", context, z), c, z)
        feed = np.tanh(np.r_[c, z] @ d["attentional"]["kernel"])
        rows.append(feed)
    return np.array(rows)


def logits(p, kind, example):
    table = p["embedding"] * p["embedding"].shape[1] ** 0.5
    context = None if kind == "none" else encode(p["context_encoder"], table[example.context])[0]
    source, xs = encode(p["encoder"], table[example.source]), table[[BOS, *example.target[:-1]]]
    return 4 * decode(p["decoder"], *source, xs, kind, context) @ p["embedding"].T


def shared_encoder(p, language, words, decoder, target):
    """The logits, and the top layer's last outputs. `words` are ids from 7 up, or 6 for a rare one."""
    d, scale = p[f"decoder_{decoder}"], p["symbols"].shape[1] ** 0.5
    xs = [p["symbols"][4], *(p["vectors"][language, w] if w > 6 else p["symbols"][6] for w in words), p["symbols"][2]]
    source, layers = encode(p["encoder"], np.array(xs) * scale)
    summary = layers[-1][0]
    feeds = decode(d["lstm"], source, layers, d["embedding"][[BOS, *target[:-1]]] * scale)
    return 4 * feeds @ d["output"]["kernel"] + d["output"]["bias"], summary
