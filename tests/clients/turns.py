"""Two questions for the unscripted model. The second needs a variable of the first."""

SALES = "region,revenue\nnorth,1200\nsouth,3417\n"
LOAD = "import glob, pandas\ntotal = int(pandas.read_csv(glob.glob('*.csv')[0]).revenue.sum())\nprint(total)"
FOLLOW_UP = "open('double.txt', 'w').write(str(total * 2))\nprint(total * 2)"
QUESTIONS = [f"```python\n{code}\n```" for code in (LOAD, FOLLOW_UP)]
ANSWERS = ["The result is 4617", "The result is 9234"]
