"""What `--features` may name."""

from pathlib import Path

from vqa_tf.backbones.catalogue import NAMES, built_in_backbone
from vqa_tf.errors import UserError
from vqa_tf.features.backbone_features import BackboneFeatures
from vqa_tf.features.precomputed import SUFFIXES, PrecomputedFeatures
from vqa_tf.features.source import FeatureSource
from vqa_tf.features.trust import trust
from vqa_tf.manifest import MANIFEST


def feature_sources(features: str) -> list[FeatureSource]:
    """No source for `none`, and several for early fusion, as in `vgg16+inception`."""
    if features.strip().lower() == "none":
        return []
    names = [features] if Path(features).exists() else features.split("+")
    sources = [feature_source(name.strip()) for name in names]
    for source in sources:
        if isinstance(source, PrecomputedFeatures) or _is_hub(source.name):
            trust(source.name)  # the user named it, so the model that comes of it may too
    return sources


def _is_hub(name: str) -> bool:
    return "://" in name or Path(name, "saved_model.pb").expanduser().is_file()


def feature_source(name: str) -> FeatureSource:
    if backbone := built_in_backbone(name):
        return BackboneFeatures(backbone)
    path = Path(name).expanduser()
    if _is_hub(name):
        from vqa_tf.backbones.hub import hub_backbone

        return BackboneFeatures(hub_backbone(name if "://" in name else str(path.resolve())))
    if path.suffix.lower() in SUFFIXES:
        return PrecomputedFeatures(path)
    if (path / MANIFEST).is_file():
        from vqa_tf.features.attributes import AttributeFeatures

        return AttributeFeatures(path)
    raise UserError(
        f"There are no features {name!r}; choose {', '.join(NAMES)} or none, an attribute folder, "
        f"a TF Hub handle, or a file of vectors ({', '.join(SUFFIXES)})."
    )
