import sys

from ringstep._worker.process import main

if __name__ == "__main__":
    main(next((word for word in sys.argv[1:2] if word.startswith("ringstep/")), ""))
