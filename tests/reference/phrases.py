"""The phrase-based parts as their papers state them, on lists and dicts."""

import math
from collections import Counter, defaultdict
from itertools import product

import numpy as np
from scipy.special import digamma

UNKNOWN, START, END = range(3)


def kneser_ney(sentences, vocabulary, order, min_count=1):
    """p(word, context) by Chen and Goodman's recursion."""
    raw = Counter(
        tuple(line[at : at + n])
        for line in ([START, *sentence, END] for sentence in sentences)
        for n in range(1, order + 1)
        for at in range(len(line) - n + 1)
    )
    follows = Counter(gram[1:] for gram in raw)
    counts = {g: raw[g] if len(g) == order or g[0] == START else follows[g] for g in raw if g != (START,)}
    discounts, children = {}, defaultdict(dict)
    for n in range(1, order + 1):
        t = Counter(count for gram, count in counts.items() if len(gram) == n)
        found = [k - (k + 1) * t[1] / (t[1] + 2 * t[2]) * t[k + 1] / t[k] for k in (1, 2, 3) if t[1] and t[2] and t[3]]
        discounts[n] = found if found and min(found) > 0 else [0.5, 1, 1.5]
    for gram, count in counts.items():
        children[gram[:-1]][gram[-1]] = count

    def p(word, context):
        lower = p(word, context[1:]) if context else 1 / (vocabulary - 1)
        seen, n = children.get(context), len(context) + 1
        if not seen:
            return lower
        kept = {w: c - discounts[n][min(c, 3) - 1] for w, c in seen.items() if n < 3 or raw[*context, w] >= min_count}
        total = sum(seen.values())
        return kept.get(word, 0) / total + (1 - sum(kept.values()) / total) * lower

    return p


def fast_align(pairs):
    """For each target word, its best source place or -1, and the margin by which that won."""
    tension, table, tokens = 4.0, defaultdict(lambda: 1.0), sum(len(target) for _, target in pairs)

    def offsets(j, m, n):
        return np.abs(np.arange(1, n + 1) / n - j / m)

    def prior(j, m, n):
        weights = np.exp(-tension * offsets(j + 1, m, n))
        return weights / weights.sum()

    def expected_offset(j, m, n):
        """fast_align normalises this with the lengths exchanged, and sums without end once past the sentence."""
        places = np.arange(1, (m if (j + 1) * m // n <= m else 1000 * m) + 1)
        total = np.exp(-tension * np.abs(places / m - (j + 1) / n)).sum()
        return np.exp(-tension * offsets(j + 1, m, n)) @ offsets(j + 1, m, n) / total

    for iteration in range(5):
        counts, links, observed = defaultdict(float), [], 0
        for source, target in pairs:
            for j, f in enumerate(target):
                rows = [None, *source]
                joint = np.array([table[e, f] for e in rows]) * np.append(
                    0.08, 0.92 * prior(j, len(target), len(source))
                )
                joint /= joint.sum()
                links.append((int(joint.argmax()) - 1, np.diff(np.sort(joint))[-1]))
                observed += joint[1:] @ offsets(j, len(target), len(source))
                for e, share in zip(rows, joint, strict=True):
                    counts[e, f] += share
        for _ in range(8 if iteration else 0):
            sizes = [(j, len(target), len(source)) for source, target in pairs for j in range(len(target))]
            expected = sum(expected_offset(*size) for size in sizes)
            tension = np.clip(tension + 20 * (expected - observed) / tokens, 0.1, 14)
        totals = Counter()
        for (e, _), count in counts.items():
            totals[e] += count + 0.01
        table = {(e, f): math.exp(digamma(count + 0.01) - digamma(totals[e])) for (e, f), count in counts.items()}
    return links


def grow_diag_final_and(forward, backward):
    links = forward & backward

    def free(i, j):
        return all(i != a for a, _ in links), all(j != b for _, b in links)

    size = -1
    while size < len(links):
        size = len(links)
        for i, j in sorted(forward | backward):
            if any(free(i, j)) and any(abs(i - a) <= 1 and abs(j - b) <= 1 for a, b in links):
                links.add((i, j))
    for link in sorted(forward) + sorted(backward):
        if all(free(*link)):
            links.add(link)
    return links


def phrase_pairs(source, target, links, longest):
    """Every pair of ranges that has a link inside it and none across its edge."""
    ranges = [
        [
            range(a, b)
            for a in range(len(side))
            for b in range(a + 1, min(a + longest, len(side)) + 1)
            if UNKNOWN not in side[a:b]
        ]
        for side in (source, target)
    ]
    return [
        (left, right)
        for left, right in product(*ranges)
        if any(i in left for i, _ in links) and all((i in left) == (j in right) for i, j in links)
    ]


def scored_phrases(corpus, longest):
    """{(source, target): (p(s|t), lex(s|t), p(t|s), lex(t|s), count)} from (source, target, links) triples."""

    def lexical(corpus):
        joint, given = Counter(), Counter()
        for source, target, links in corpus:
            for j, f in enumerate(target):
                for e in [source[i] for i, b in links if b == j] or [None]:
                    joint[e, f] += 1
                    given[e] += 1
        return [
            [
                np.mean([joint[e, f] / given[e] for e in [s[i] for i, b in links if b == j] or [None]])
                for j, f in enumerate(t)
            ]
            for s, t, links in corpus
        ]

    forward, backward = lexical(corpus), lexical([(t, s, {(j, i) for i, j in links}) for s, t, links in corpus])
    seen = defaultdict(list)
    for (source, target, links), of_source, of_target in zip(corpus, backward, forward, strict=True):
        for left, right in phrase_pairs(source, target, links, longest):
            key = tuple(source[i] for i in left), tuple(target[j] for j in right)
            seen[key].append((math.prod(of_source[i] for i in left), math.prod(of_target[j] for j in right)))

    def total(at, phrase):
        return sum(len(found) for key, found in seen.items() if key[at] == phrase)

    return {
        (s, t): (
            len(found) / total(1, t),
            max(a for a, _ in found),
            len(found) / total(0, s),
            max(b for _, b in found),
            len(found),
        )
        for (s, t), found in seen.items()
    }


def derivations(words, table, weights, limit, sentence_score):
    """The score and output of every derivation that Moses allows. `table` maps a phrase to (target, features)s."""

    def extend(covered, last, output, score):
        if len(covered) == len(words):
            yield score + weights.language_model * sentence_score(tuple(output)), output
            return
        gap = min(set(range(len(words))) - covered)
        for start, end in product(range(len(words)), range(1, len(words) + 1)):
            span = set(range(start, end))
            if not span or span & covered or abs(start - last) > limit or (start != gap and end - gap > limit):
                continue
            options = [(t, np.dot(weights[: len(f)], f)) for t, f in table.get(tuple(words[start:end]), ())]
            for target, gain in options or [((UNKNOWN,), -100)] * (len(span) == 1):
                gain += (
                    weights.phrase_penalty - weights.word_penalty * len(target) - weights.distortion * abs(start - last)
                )
                yield from extend(covered | span, end, [*output, *target], score + gain)

    return extend(set(), 0, [], 0.0)
