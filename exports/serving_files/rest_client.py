"""Ask TF Serving, or `vqa-tf serve`, over REST. It needs: pip install numpy pillow

python rest_client.py photo.jpg "What is this?"
"""

import argparse
import base64
import json
import sys
import unicodedata
import urllib.error
import urllib.request
from pathlib import Path

from vqa_tf.data.images import srgb_file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("questions", nargs="+")
    parser.add_argument("--url", default="http://127.0.0.1:8501")
    arguments = parser.parse_args()

    # The model ignores colour profiles, so the client converts the photo.
    photo = {"b64": base64.b64encode(srgb_file(arguments.photo)).decode()}
    rows = [{"image_bytes": photo, "question": unicodedata.normalize("NFC", text)} for text in arguments.questions]
    body = json.dumps({"instances": rows}).encode()
    request = urllib.request.Request(
        f"{arguments.url}/v1/models/vqa:predict", body, {"Content-Type": "application/json"}
    )
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            predictions = json.load(response)["predictions"]
    except urllib.error.HTTPError as error:
        sys.exit(error.read().decode())
    for question, row in zip(arguments.questions, predictions, strict=True):
        print(question, f"{row['answers'][0]} ({row['scores'][0]:.2f})" if row["ok"] else "(bad photo or question)")


if __name__ == "__main__":
    main()
