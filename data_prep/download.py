"""`download`: the public data that the papers use."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from vqa_tf.data_prep.fetching import fetch, unpack
from vqa_tf.errors import UserError
from vqa_tf.files import nltk_folder, read_text, write_text


@dataclass(frozen=True)
class Resource:
    url: str
    sha256: str | None = None
    subfolder: str = "."


_VQA = "https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa"
_COCO = "https://s3.amazonaws.com/images.cocodataset.org"
_GENSIM = "https://github.com/piskvorky/gensim-data/releases/download"
_NLTK = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages"

_VQA_HASHES = {  # as ParlAI records them
    "Questions_Train": "c3b2bb6155528eeae95e0a914af394d6f0d98f8f2b51012c44b27778e1a96707",
    "Questions_Val": "e8839be5de2d711989bf0adc82e6717d1ce307d27c9b1dfb0abf413b79a5d4d0",
    "Annotations_Train": "a5f5f97c162a4ad44896be08bac6deaa258aa3fec281afcc84fe85ae44cb1ebc",
    "Annotations_Val": "29377c35186d90aeab3e61bdad890f51215d1f88b700bd22ef19004d73bf284f",
    "v2_Questions_Train": "05a64b6e2582d06d7585f5429674a9a33851878be1bff9f8668cdcf792df611e",
    "v2_Questions_Val": "e71f6c5c3e97a51d050f28243e262b28cd0c48d11a6b4632d769d30d3f93222a",
    "v2_Annotations_Train": "fb101bcefe91422c543c2bb6d70af11eb3119d0ff745ae283d09acdf66250853",
    "v2_Annotations_Val": "0caae7c8d1dafd852727f5ac046bc1efca9b72026bd6ffa34fc489f3a7b3291e",
}
_QUESTIONS = [Resource(f"{_VQA}/{name}_mscoco.zip", sha256) for name, sha256 in _VQA_HASHES.items()]
_PHOTOS = [Resource(f"{_COCO}/zips/{split}2014.zip") for split in ("train", "val")]

RESOURCES = {
    "vqa-v1": [*_QUESTIONS[:4], *_PHOTOS],
    "vqa-v2": [*_QUESTIONS[4:], *_PHOTOS],
    "coco-captions": [Resource(f"{_COCO}/annotations/annotations_trainval2014.zip")],
    "glove": [Resource("https://nlp.stanford.edu/data/glove.6B.zip")],
    "word2vec": [Resource(f"{_GENSIM}/word2vec-google-news-300/word2vec-google-news-300.gz")],
    "nltk": [
        Resource(f"{_NLTK}/taggers/averaged_perceptron_tagger_eng.zip", subfolder="taggers"),
        Resource(f"{_NLTK}/corpora/wordnet.zip", subfolder="corpora"),
    ],
}


def download(name: str, out: str | Path | None = None) -> Path:
    """Fetch, verify and unpack into `out`: by default ./data, or for `nltk` where vqa-tf looks for it."""
    name = name.lower()
    if name not in RESOURCES:
        raise UserError(f"There is no download {name!r}; choose one of {', '.join(RESOURCES)}.")
    root = Path(out) if out else nltk_folder() if name == "nltk" else Path("data")
    for resource in RESOURCES[name]:
        file = root / resource.subfolder / resource.url.rpartition("/")[2]
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_name(f".{file.name}.lock")):
            if file.suffix == ".zip":
                _fetch_unpacked(resource, file)
            elif not file.exists():
                fetch(resource.url, file, resource.sha256)
    return root


def _fetch_unpacked(resource: Resource, file: Path) -> None:
    """An archive at `file` is the user's, and is used and kept. Ours has a hidden name, and goes once unpacked."""
    ours, done = file.with_name(f".{file.name}"), file.with_name(f".{file.name}.done")
    if not (done.exists() and all((file.parent / name).exists() for name in read_text(done).splitlines())):
        if not file.exists() and not ours.exists():
            fetch(resource.url, ours, resource.sha256)
        write_text(done, "\n".join(unpack(file if file.exists() else ours, file.parent)), overwrite=True)
    ours.unlink(missing_ok=True)
