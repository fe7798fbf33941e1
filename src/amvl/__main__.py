"""`python -m amvl`."""

from amvl.cli import main

if __name__ == "__main__":
    main()
