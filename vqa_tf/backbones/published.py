"""Where the pretrained weights come from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from vqa_tf.errors import UserError


@dataclass(frozen=True)
class Published:
    """One commit of a Hugging Face repository, so that the weights can never change under a model."""

    repository: str
    revision: str

    def file(self, name: str) -> Path:
        import huggingface_hub  # slow to import, and needed only until a backbone is converted

        huggingface_hub.logging.set_verbosity_error()
        try:
            return Path(huggingface_hub.hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:  # the client lets its HTTP library's errors through
            raise UserError(
                f"Cannot download {name} from huggingface.co/{self.repository} ({type(error).__name__}); "
                "check the connection and the free disk space, then run the command again."
            ) from error

    def tensors(self) -> dict[str, np.ndarray]:
        path = self.file("model.safetensors")
        try:
            return safetensors.numpy.load_file(path)
        except safetensors.SafetensorError:
            raise UserError(f"{path.resolve()} is damaged; delete it to download it again.") from None


VGG16 = Published("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
INCEPTION = Published("timm/inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c")
MOBILENET = Published("timm/mobilenetv3_large_100.ra_in1k", "96f46a1c52932f27492dff66c72378eb99b443a7")
SIGLIP = Published("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed")
