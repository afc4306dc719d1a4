"""What an exported SavedModel and `serve` both promise their clients.

Each signature takes `question` and its photo inputs, one row a request, and returns for each row:
`answers` and `scores` (the top five, or all if there are fewer), `all_scores` (in the order of answers.json)
and `ok`. A row that is not `ok` has empty answers and zero scores.
"""

MODEL_NAME = "vqa"
TOP = 5

FROM_PHOTO = "serving_default"
"""Takes `image_bytes`: a photo's file."""
FROM_FEATURES = "from_features"
"""Takes the model's photo inputs, such as `vector_0`, as float32."""
