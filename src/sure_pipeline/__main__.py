from sure_pipeline.cli.main import main

main()
