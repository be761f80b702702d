"""Two questions for the unscripted model. The second needs a variable of the first."""

SALES = "region,revenue\nnorth,1200\nsouth,3417\n"
LOAD = "import glob, pandas\ntotal = int(pandas.read_csv(glob.glob('*.csv')[0]).revenue.sum())\nprint(total)"
CHART = "import matplotlib.pyplot as plt\nplt.plot([total]); plt.show()"
FOLLOW_UP = "open('double.txt', 'w').write(str(total * 2))\nprint(total * 2)"
QUESTIONS = [f"```python\n{code}\n```" for code in (f"{LOAD}\n{CHART}", FOLLOW_UP)]
ANSWERS = ["The result is 4617", "The result is 9234"]
