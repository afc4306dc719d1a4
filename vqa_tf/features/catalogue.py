"""What `--features` may name."""

from pathlib import Path

from vqa_tf.backbones.catalogue import NAMES, built_in_backbone
from vqa_tf.errors import UserError
from vqa_tf.features.backbone_features import BackboneFeatures
from vqa_tf.features.precomputed import SUFFIXES, PrecomputedFeatures
from vqa_tf.features.source import FeatureSource
from vqa_tf.manifest import MANIFEST


def feature_sources(features: str) -> list[FeatureSource]:
    """No source for `none`, and several for early fusion, as in `vgg16+inception`."""
    if features.strip().lower() == "none":
        return []
    names = [features] if Path(features).exists() else features.split("+")
    return [feature_source(name.strip()) for name in names]


def feature_source(name: str) -> FeatureSource:
    if backbone := built_in_backbone(name):
        return BackboneFeatures(backbone)
    path = Path(name).expanduser()
    if "://" in name or (path / "saved_model.pb").is_file():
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
