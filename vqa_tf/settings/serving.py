"""Settings of `serve`."""

from dataclasses import dataclass

from vqa_tf.settings.answering import AnswerSettings
from vqa_tf.settings.fields import setting


@dataclass(frozen=True, kw_only=True)
class ServeSettings(AnswerSettings):
    host: str = setting("127.0.0.1", "Address to listen on. 0.0.0.0 lets in anyone who can reach this machine.")
    port: int = setting(8501, "Port to listen on. 0 takes any free one.", below=65536)
