# In this folder: docker compose up
services:
  vqa:
    image: tensorflow/serving:2.20.0
    platform: linux/amd64 # the image has no build for ARM
    ports: # TF Serving has no authentication; drop "127.0.0.1:" only behind something that has
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
    volumes:
      - .:/models/vqa:ro
    environment:
      MODEL_NAME: vqa
    command:
      - --model_config_file=/models/vqa/models.config
      - --enable_batching=true
      - --batching_parameters_file=/models/vqa/batching.config
    restart: unless-stopped
