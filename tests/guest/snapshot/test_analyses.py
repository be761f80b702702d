"""Real analyses print and draw the same with a snapshot and a fresh sandbox between every two cells."""

# The cells are written as people type them.
# ruff: noqa: E501

import pytest

SALES = """
import numpy as np, pandas as pd
rng = np.random.default_rng(7)
sales = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=240), "region": rng.choice(list("NESW"), 240),
    "price": rng.uniform(5, 20, 240).round(2)})
sales["units"] = (90 - 3 * sales.price + 8 * (sales.region == "N") + rng.normal(0, 4, 240)).round()
"""
ANALYSES = {
    "pandas": [
        SALES + "pd.options.display.float_format = '{:,.1f}'.format; sales.to_csv('sales.csv', index=False)",
        "sales.loc[rng.choice(240, 9), 'units'] = np.nan; north = sales[sales.region == 'N']; by = sales.groupby('region')",
        "sales['units'] = sales.units.fillna(by.units.transform('median')); monthly = sales.resample('MS', on='day')",
        "table = sales.pivot_table('units', sales.day.dt.quarter, 'region', ['sum', 'mean']); print(monthly.units.sum())",
        "print(table.stack(), north.units.isna().sum(), sales.merge(pd.read_csv('sales.csv'), on='price').shape)",
    ],
    "scikit-learn": [
        SALES
        + """
import sklearn; sklearn.set_config(transform_output="pandas")
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
class Centre(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None): self.mean_ = X.mean(); return self
    def transform(self, X): return X - self.mean_
np.random.seed(0); train, test = train_test_split(sales)
columns = make_column_transformer((OneHotEncoder(sparse_output=False), ["region"]), (Centre(), ["price"]))
steps = make_pipeline(columns, FunctionTransformer(lambda X: X * 2), RandomForestRegressor(5))
search = GridSearchCV(steps, {"randomforestregressor__max_depth": [2, 4]}, cv=2)""",
        "search.fit(train, train.units); print(search.best_params_)",
        """print(search.score(test, test.units), search.best_estimator_[0].transform(test[:2]))
print(clone(steps).fit(test, test.units).predict(train[:2]))""",
    ],
    "statsmodels": [
        SALES
        + """
import statsmodels.api as sm, statsmodels.formula.api as smf
def squared(x): return x ** 2
fit = smf.ols("units ~ np.log(price) + squared(price) + center(price) + C(region)", sales).fit()
counts = smf.glm("units ~ price", sales, family=sm.families.Poisson()).fit()
series = sm.tsa.ARIMA(sales.set_index("day").units.asfreq("D"), order=(1, 0, 0)).fit()
sales["price"] += 1""",
        "print(fit.summary().tables[1], sm.stats.anova_lm(fit), counts.aic)",
        "print(fit.predict(sales[:3]), counts.predict(sales[:2]), series.forecast(2), fit.get_influence().cooks_distance[0][0])",
    ],
    "charts": [
        SALES + "import matplotlib.pyplot as plt, seaborn as sns; sns.set_theme(style='darkgrid', palette='deep')",
        """fig, ax = plt.subplots(figsize=(4, 3)); sns.scatterplot(sales, x="price", y="units", hue="region", ax=ax)
ax.yaxis.set_major_formatter(lambda value, _: f"{value:.0f} u"); grid = sns.displot(sales, x="units", height=2)""",
        "ax.axhline(50, color='r'); display(fig); grid.set_titles('t'); display(grid.figure); sales.plot(x='day', y='units');",
    ],
    "plotly": [
        SALES
        + "import plotly.express as px, plotly.io as pio; pio.templates.default = 'ggplot2'; fig = px.bar(sales[:3], y='units')",
        "fig.update_layout(title='t'); print(px.line(y=[1]).layout.template.layout.plot_bgcolor, fig.data[0].type, fig.layout.title)",
    ],
    "sympy": [
        """import mpmath, sympy as sp
mpmath.mp.dps = 30; x, k = sp.symbols("x"), sp.Symbol("k", positive=True); f, d = sp.Function("f"), sp.Dummy()
equation = sp.Eq(f(x).diff(x), k * f(x)); held = sp.Add(x, x, evaluate=False); roots = {sp.sqrt(k**2): d}""",
        "solution = sp.dsolve(equation); fast = sp.lambdify(x, sp.sin(x) / x); matrix = sp.Matrix([[k, 1], [0, x]])",
        "print(solution, held, fast(2.0), matrix.inv(), roots[k] == d, equation.has(f(x)), mpmath.pi + 0, sp.Poly(x**2, x))",
    ],
}


@pytest.mark.parametrize(
    "analysis",
    [name if name == "pandas" else pytest.param(name, marks=pytest.mark.slow) for name in ANALYSES],
)
def test_an_analysis_does_not_notice_hibernation(new_notebook, analysis):
    steady, paused = new_notebook(), new_notebook()
    for index, cell in enumerate(ANALYSES[analysis]):
        if index:
            assert paused.hibernate() == {}
        expected, actual = steady.attempt(cell), paused.attempt(cell)
        assert (expected.error, actual.error) == (None, None)
        assert (actual.stdout, actual.result, actual.displays) == (expected.stdout, expected.result, expected.displays)
    assert expected.stdout or expected.displays
