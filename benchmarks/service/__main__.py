import sys

from benchmarks.service import PARTS, measure

if __name__ == "__main__":
    for title, measured, target in measure(tuple(sys.argv[1:]) or PARTS):
        print(f"{title}: {measured} (target: {target})", flush=True)
