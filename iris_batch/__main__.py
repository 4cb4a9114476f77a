from iris_batch.cli.main import run

if __name__ == "__main__":
    run()
