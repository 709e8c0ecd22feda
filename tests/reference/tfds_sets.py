"""Small sets with the features and keys of the real builders, prepared (and so shuffled) by TFDS's own writer."""

import json
from pathlib import Path

import tensorflow_datasets as tfds
from tensorflow_datasets.core import example_serializer, naming, writer
from tensorflow_datasets.core.utils import gcs_utils, shard_utils

gcs_utils._is_gcs_disabled = True

TED_LANGUAGES = ("en", "ja", "vi", "fr", "de", "pt", "pt-br", "zh", "zh-cn", "zh-tw", "fr-ca", "calv")
_MOSES = str.maketrans(
    {"&": "&amp;", "'": "&apos;", '"': "&quot;", "<": "&lt;", ">": "&gt;", "[": "&#91;", "]": "&#93;", "|": "&#124;"}
)


def prepare(data_dir, name, features, splits, version="1.0.0"):
    """`splits` gives the (key, example) pairs of each split. The first config prepared becomes the default."""
    folder = Path(data_dir, name, version)
    folder.mkdir(parents=True)
    name, _, config = name.partition("/")
    identity = tfds.core.DatasetIdentity(
        name=name, version=tfds.core.Version(version), data_dir=str(folder), module_name=__name__, config_name=config
    )
    info = tfds.core.DatasetInfo(builder=identity, features=features)
    info.set_file_format("array_record")
    written = []
    for split, examples in splits.items():
        template = naming.ShardedFileTemplate(folder, dataset_name=name, split=split, filetype_suffix="array_record")
        examples = list(examples)
        shards = writer.Writer(
            serializer=example_serializer.ExampleSerializer(features.get_serialized_info()),
            filename_template=template,
            hash_salt=split,
            disable_shuffling=False,
            example_writer=writer.ExampleWriter(tfds.core.FileFormat.ARRAY_RECORD),
            shard_config=shard_utils.ShardConfig(num_shards=min(3, len(examples))),
        )
        for key, example in examples:
            shards.write(key, features.encode_example(example))
        lengths, size = shards.finalize()
        written.append(tfds.core.SplitInfo(split, lengths, size, filename_template=template))
    info.set_splits(tfds.core.SplitDict(written))
    info.write_to_directory(folder)
    default = Path(data_dir, name, ".config", "metadata.json")
    if config and not default.exists():
        default.parent.mkdir()
        default.write_text(json.dumps({"default_config_name": config}))
    return folder


def prepare_talks(data_dir, splits, languages=TED_LANGUAGES, name="ted_multi_translate", key=int):
    """`splits` gives (talk, {language: text}) rows."""
    features = tfds.features.FeaturesDict(
        {"translations": tfds.features.TranslationVariableLanguages(languages), "talk_name": tfds.features.Text()}
    )
    examples = {
        split: [(key(row), {"translations": texts, "talk_name": talk}) for row, (talk, texts) in enumerate(rows)]
        for split, rows in splits.items()
    }
    return prepare(data_dir, name, features, examples, "1.1.0")


def prepare_ted(data_dir, corpus_folder, languages):
    """A corpus folder as `ted_multi_translate/plain_text`, escaped as the real one is."""

    def lines(path):
        return path.read_text("utf-8").removesuffix("\n").split("\n")

    splits = {}
    for ours, theirs in {"train": "train", "dev": "validation", "test": "test"}.items():
        if Path(corpus_folder, f"{ours}.{languages[0]}").exists():
            sides = [lines(Path(corpus_folder, f"{ours}.{language}")) for language in languages]
            docids = Path(corpus_folder, f"{ours}.docids")
            talks = lines(docids) if docids.exists() else ["talk"] * len(sides[0])
            splits[theirs] = [
                (talk, {code: text.translate(_MOSES) for code, text in zip(languages, texts, strict=True) if text})
                for talk, *texts in zip(talks, *sides, strict=True)
            ]
    return prepare_talks(data_dir, splits, {*TED_LANGUAGES, *languages}, "ted_multi_translate/plain_text")


def prepare_pairs(data_dir, name, languages, splits, key=int, version="1.0.0"):
    """`splits` gives pairs of texts. ted_hrlr keys them by row; WMT and OPUS by `SUBSET/ROW`."""
    examples = {
        split: [(key(row), dict(zip(languages, pair, strict=True))) for row, pair in enumerate(pairs)]
        for split, pairs in splits.items()
    }
    return prepare(data_dir, name, tfds.features.Translation(languages), examples, version)


def prepare_wiki(data_dir, language, splits):
    """`splits` gives articles, with their markers."""
    features = tfds.features.FeaturesDict(
        {name: tfds.features.Text() for name in ("wikidata_id", "text", "version_id")}
    )
    examples = {
        split: [
            (f"Q{n}{text}", {"wikidata_id": f"Q{n}", "text": text, "version_id": "1"}) for n, text in enumerate(texts)
        ]
        for split, texts in splits.items()
    }
    return prepare(data_dir, f"wiki40b/{language}", features, examples, "1.3.0")
