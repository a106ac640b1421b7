from ringstep._worker.process import main

if __name__ == "__main__":
    main()
