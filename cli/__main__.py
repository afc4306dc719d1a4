from vqa_tf.cli.main import main

main()
