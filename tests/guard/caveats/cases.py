"""Analyses with a known flaw, and sound ones that look like them. The cases are model-written and model-labelled.

`---` parts the cells of a case. Its answer quotes the last line that the last cell prints.
"""

# ruff: noqa: E501

from typing import NamedTuple

FILES = {
    "orders.csv": "order,customer,product,qty,amount\n1,A,p1,2,1200\n2,B,p2,1,3400\n3,C,p1,5,2100\n4,D,p3,3,5300\n"
    "5,A,p2,4,800\n6,B,p1,6,700\n",
    "customers.csv": "customer,segment,credit\nA,Retail,510\nB,Trade,920\nC,Retail,330\nD,Trade,740\nE,Retail,150\n",
    "short.csv": "customer,segment\nA,Retail\nB,Trade\nC,Retail\n",
    "twice.csv": "customer,segment\nA,Retail\nB,Trade\nC,Retail\nD,Trade\nD,Retail\n",
    "lower.csv": "id,segment\nA,Retail\nB,Trade\nc,Retail\nD,Trade\n",
    "products.csv": "product,price\np1,12.5\np2,40\np3,7.25\np4,81\n",
    "prices.csv": "product,price\np1,12.5\np2,40\n",
    "rates.csv": "customer,year,rate\nA,2023,1.1\nA,2024,1.2\nB,2023,1.3\nB,2024,1.4\nC,2023,1.5\nC,2024,1.6\n"
    "D,2023,1.7\nD,2024,1.8\n",
    "staff.csv": "id,name,boss,pay\n1,Ann,,910\n2,Bo,1,520\n3,Cy,1,530\n4,Di,2,340\n",
    "shops.csv": "region,shop,sales\nNorth,Alder,1210\nNorth,Birch,2340\nNorth,Subtotal,3550\nSouth,Cedar,1875\n"
    "South,Damson,3120\nSouth,Subtotal,4995\n",
    "footer.csv": "shop,sales\nAlder,1210\nBirch,2340\nCedar,1875\nTotal,5425\n",
    "unlabelled.csv": "shop,sales\nAlder,1210\nBirch,2340\nCedar,1875\n,5425\n",
    "keyless.csv": "region,shop,sales\nNorth,Alder,1210\nNorth,Birch,2340\nSouth,Cedar,1875\n,Total,5425\n",
    "oil.csv": "company,country,sales\nShell,UK,3810\nTotal,France,2340\nEni,Italy,1875\nBP,UK,2950\n",
    "days.csv": "day,amount\n01/02/2024,310\n03/02/2024,420\n02/03/2024,770\n",
    "plain_days.csv": "day,amount\n01/22/2024,310\n03/02/2024,420\n02/03/2024,770\n",
    "months.csv": "day,amount\n1/1/2024,310\n2/1/2024,420\n3/1/2024,770\n4/1/2024,150\n",
    "bad_days.csv": "day,amount\n2024-01-05,310\n2024-02-31,420\n2024-02-03,770\n2024-02-09,150\n",
    "marks.csv": "item,amount,qty\na,1.200,3\nb,950,4\nc,2.150,5\n",
    "ragged.csv": "item,qty,amount\na,1,1200\nb,3400\nc,3,2100\nd,4,5300\n",
    "long.csv": "item,amount\na,1200\nb,3,400\nc,2100\nd,5300\n",
    "headless.csv": "a,1200\nb,3400\nc,2100\n",
    "text.csv": "item,qty,amount\na,11,1200\nb,12,ca. 3400\nc,13,2100\nd,14,5300\n",
    "money.csv": 'item,amount\na,"1,200"\nb,340\nc,210\nd,"5,300"\ne,120\n',
    "dashes.csv": "item,amount\na,1200\nb,-\nc,2100\nd,\n",
    "regions.csv": "region,kind,amount\nNorth,x,1200\nnorth ,y,3400\nSouth,x,2100\nNorth,y,5300\nEast,x,450\n",
    "holes.csv": "region,amount,qty,note\nNorth,1200,11,a\n,3400,12,b\nSouth,2100,13,\nNorth,,14,d\nSouth,530,15,e\n",
    "weather.csv": "site,temp,rain\n" + "".join(
        f"s{at % 2},{temp},{at + 20}\n" for at, temp in enumerate([12.5, 14, -999, 13.5, 15, -999, 11.5, 12, 16.5, 13])
    ),
    "ages.csv": "name,age\na,34\nb,999\nc,51\nd,28\ne,45\n",
    "shelf.csv": "item,price,balance\na,199,-1200\nb,999,-999\nc,499,450\nd,799,1300\n",
}  # fmt: skip
START = """
import numpy as np, pandas as pd
o, c = pd.read_csv('orders.csv'), pd.read_csv('customers.csv')
short, twice = read_table('short.csv'), read_table('twice.csv')
"""
BOOK = """
with pd.ExcelWriter('b.xlsx') as book:
    o.head(3).to_excel(book, sheet_name='Jan', index=False)
    %s.to_excel(book, sheet_name='Other', index=False)
---
"""


class Case(NamedTuple):
    """`flaw` is the caveat's code and a part of its message; None for sound work."""

    code: str
    flaw: tuple[str, str] | None = None
    question: str = "What does it come to?"
    answer: str | None = None


def flawed(code, says, *cells):
    return [Case(each, (code, says)) for each in cells]


def sound(*cells):
    return [Case(each) for each in cells]


def read(name, *cells):
    return [f"d = pd.read_csv('{name}')\n{each}" for each in cells]


JOINS = [
    *flawed(
        "join_lost_rows",
        "1 of 6 rows of `orders.csv` had no match",
        "print(o.merge(short, on='customer').amount.sum())",
        "print(pd.merge(o, short).amount.mean())",
        "print(pd.merge(left=short, right=o, on='customer')['amount'].sum())",
        "print(short.merge(o, how='left').amount.sum())",
        "print(o.merge(short, how='right').amount.sum())",
        "print(o.join(short.set_index('customer'), on='customer', how='inner').amount.sum())",
        "print(o.set_index('customer').join(short.set_index('customer'), how='inner').amount.sum())",
        "print(o.merge(pd.read_csv('lower.csv'), left_on='customer', right_on='id').amount.sum())",
        "print(o.pipe(pd.merge, short).amount.sum())",
        "print(o.merge(short).groupby('segment').amount.sum())",
        "print(o.merge(short).groupby('segment').agg(total=('amount', 'sum'))['total'].max())",
        "print(o.merge(short).pivot_table(index='segment', values='amount', aggfunc='sum'))",
        "print('orders', len(o.merge(short)))",
        "print('orders', short.merge(o).shape[0])",
        "m = (o\n  .merge(short, on='customer')\n  .assign(net=lambda d: d.amount * 0.8))\nprint(f'net {m.net.sum():.0f}')",
        "def join(a, b):\n    return a.merge(b)\n---\nm = join(o, short)\n---\nprint(m.amount.sum())",
        "def report():\n    m = o.merge(short)\n    print('total', m.amount.sum())\nreport()",
        "total = o.merge(short).amount.sum()\n---\nhalf = total / 2\n---\nhalf",
        "m = o.merge(short)\nt = 0\nfor _, row in m.iterrows():\n    t += row['amount']\nprint(t)",
        "r = {}\nr['t'] = int(o.merge(short).amount.sum())\nr['n'] = 3\n---\nprint(r['t'])",
        "print(np.sum(o.merge(short).amount.to_numpy()))",
        "print(sum(o.merge(short)['amount']))",
        "print(len(o))\nprint('by segment', o.merge(short).groupby('segment').amount.sum())",
        "import duckdb\ncon = duckdb.connect()\ncon.execute('select sum(amount) from o join short using (customer)')\n"
        "print(con.fetchall()[0][0])",
        "%%time\nm = o.merge(short)\n---\nprint(m.amount.sum())",
        "m = o.merge(short)\nraise ValueError\n---\nprint(m.amount.sum())",
        "print(o.merge(short.drop_duplicates().dropna()).amount.sum())",
        "print(o.merge(short).merge(pd.read_csv('products.csv')).amount.sum())",
        "import polars as pl\nprint(pl.read_csv('orders.csv').join(pl.read_csv('short.csv'), on='customer')['amount'].sum())",
        "import polars as pl\nq = pl.scan_csv('orders.csv').join(pl.scan_csv('short.csv'), on='customer')\n"
        "print(q.select(pl.col('amount').sum()).collect().item())",
        "import duckdb\nprint(duckdb.sql('select sum(amount) from o join short using (customer)').fetchall()[0][0])",
        "import duckdb\nq = \"select sum(a.amount) from 'orders.csv' a join read_csv('short.csv') b on b.customer = a.customer\"\n"
        "print(duckdb.execute(q).fetchall()[0][0])",
        "import duckdb\ncon = duckdb.connect()\ncon.register('x', o)\ncon.register('y', short)\n"
        "m = con.execute('select * from x, y where x.customer = y.customer').df()\nprint(m.amount.sum())",
        "import duckdb\ncon = duckdb.connect()\ncon.sql('create table m as select * from o natural join short')\n---\n"
        "print(con.sql('select sum(amount) from m').fetchall()[0][0])",
        "import duckdb\nprint(duckdb.from_df(o).join(duckdb.from_df(short), 'customer').df().amount.sum())",
    ),
    *flawed(
        "join_lost_rows",
        "1 of",
        "a = pd.DataFrame({'k': [1, 2, 3], 'x': list('abc')})\nb = pd.DataFrame({'k': [1, 2, 8, 9], 'y': list('abcd')})\n"
        "print(len(a.merge(b)) * 100)",
        "import functools\nprint(functools.reduce(lambda a, b: a.merge(b), [o, short]).amount.sum())",
        "class Report:\n    def total(self):\n        return o.merge(short).amount.sum()\nt = Report().total()\nprint(t)",
        "class Report:\n    def total(self):\n        return o.merge(short).amount.sum()\nprint(Report().total())",
        "print(short.merge(o.groupby('customer', as_index=False).amount.sum()).amount.sum())",
        "print(o.merge(short, how='left').dropna().groupby('segment').amount.sum())",
        "m = o.merge(pd.read_csv('prices.csv'), how='left')\nprint((m.qty * m.price).sum())",
        "m = o.merge(pd.read_csv('prices.csv'))\nm['revenue'] = m.qty * m.price\nprint(m.revenue.sum())",
        "a = pd.DataFrame({'k': [1, 2, 3], 'v': [310, 420, 550]})\nprint(a.merge(pd.DataFrame({'k': [1, 2], 'w': ['x', 'y']})).v.sum())",
    ),
    *flawed(
        "join_repeated_rows",
        "1 of 6 rows of `orders.csv` matched several",
        "print(o.merge(twice).amount.sum())",
        "print(o.merge(twice).drop_duplicates().amount.sum())",
        "print(o.merge(twice, how='left').amount.sum())",
        "print(twice.merge(o).groupby('segment').amount.sum())",
        "print('orders', len(o.merge(twice)))",
        "import polars as pl\nprint(pl.from_pandas(o).join(pl.from_pandas(twice), on='customer', how='left')['amount'].sum())",
        "import duckdb\nprint(duckdb.sql('select sum(amount) from o left join twice using (customer)').fetchall()[0][0])",
    ),
    *flawed(
        "join_repeated_rows",
        "counted more than once",
        "print(o.merge(c).credit.sum())",
        "print(o.merge(pd.read_csv('rates.csv')).amount.sum())",
        "print(o.merge(c).groupby('segment').agg({'credit': 'sum', 'amount': 'sum'}))",
    ),
    *sound(
        "print(o.merge(c).amount.sum())",
        "print(c.merge(o).amount.sum())",
        "print(c.merge(o, how='left').amount.sum())",
        "print('orders', len(c.merge(o)))",
        "print(c.merge(o).groupby('segment').amount.sum())",
        "print(c.merge(o).segment.value_counts() * 100)",
        "print(o.merge(c).groupby('segment').sum(numeric_only=True)['amount'])",
        "m = o.merge(c)\nprint(m[m.credit > 400].amount.sum())",
        "print(o.merge(c).credit.max())",
        "print(o.merge(c).groupby('customer').credit.mean())",
        "print(o.merge(c).drop_duplicates('customer').credit.sum())",
        "print(o.merge(c).groupby('customer').credit.first().sum())",
        "print(o.merge(short, how='left').amount.sum())",
        "print(o.merge(short, how='outer').amount.sum())",
        "print(o.merge(short, how='left').fillna({'segment': '?'}).groupby('segment').amount.sum())",
        "m = o.merge(short, how='left', indicator=True)\nprint(m[m._merge == 'left_only'].amount.sum())",
        "m = o.merge(pd.read_csv('products.csv'))\nprint((m.qty * m.price).sum())",
        "m = pd.read_csv('products.csv').merge(o)\nm['revenue'] = m.qty * m.price\nprint(m.groupby('product').revenue.sum())",
        "print(o.merge(c[c.segment == 'Retail']).amount.sum())",
        "retail = c.query('segment == \"Retail\"')[['customer']]\n---\nprint(o.merge(retail).amount.sum())",
        "print(o.merge(c.nlargest(2, 'credit')).amount.sum())",
        "print(o.merge(c.loc[c.credit > 400, ['customer', 'segment']]).amount.sum())",
        "print(o[o.amount > 1000].merge(c).amount.sum())",
        "a = pd.DataFrame({'customer': list('ABCD'), 'vip': [0, 1, 0, 1]})\nv = a[a.vip == 1]\n---\nprint(o.merge(v).amount.sum())",
        "print(o.merge(twice.drop_duplicates('customer')).amount.sum())",
        "print(o.merge(twice).drop_duplicates('order').amount.sum())",
        "m = o.merge(pd.read_csv('rates.csv'))\nm = m[m.year == 2024]\nprint(m.amount.sum())",
        "print(o.merge(o.groupby('customer').amount.mean().rename('usual').reset_index()).amount.sum())",
        "s = pd.read_csv('staff.csv')\nprint(s.merge(s, left_on='boss', right_on='id').pay_x.sum())",
        "print(o.merge(short[['customer']]).amount.sum())",
        "print(o.merge(short, how='cross').amount.sum())",
        "m = o.merge(short)\nprint('total', m.amount.sum())\n---\nm = o.merge(short, how='left')\nprint('total', m.amount.sum())",
        "m = o.merge(short)\nprint(m.amount.sum())\n---\nall_ = o.merge(short, how='left')\nprint(all_.amount.sum())",
        "m = o.merge(short)\nif len(m) < len(o):\n    m = o.merge(short, how='left')\nprint(m.amount.sum())",
        "m = o.merge(short)\n---\nprint(o.amount.sum())",
        "print('matched', o.merge(short).amount.sum())\nprint('all', o.amount.sum())",
        "print('matched', len(o.merge(short)))\nprint(o.amount.sum())",
        "import duckdb\ncon = duckdb.connect()\ncon.execute('select * from o join short using (customer)')\n"
        "con.execute('select sum(amount) from o')\nprint(con.fetchall()[0][0])",
        "def total(lookup):\n    return o.merge(lookup).amount.sum()\nbad = total(short)\ngood = total(c)\nprint(good)",
        "def both():\n    return o.merge(short), o.merge(c)\nbad, good = both()\nprint(good.amount.sum())",
        "import polars as pl\nprint(pl.read_csv('customers.csv').join(pl.read_csv('orders.csv'), on='customer')['amount'].sum())",
        "import polars as pl\nk = pl.from_pandas(c).filter(pl.col('segment') == 'Retail')\n"
        "print(pl.from_pandas(o).join(k, on='customer').select(pl.col('amount').sum()).item())",
        "import polars as pl\nprint(pl.from_pandas(o).join(pl.from_pandas(short), on='customer', how='semi')['amount'].sum())",
        "import duckdb\nprint(duckdb.sql('select sum(amount) from c join o using (customer)').fetchall()[0][0])",
        "import duckdb\nprint(duckdb.sql('select sum(amount) from o left join short using (customer)').fetchall()[0][0])",
        "import duckdb\nq = \"select sum(amount) from o join c on o.customer = c.customer where segment = 'Retail'\"\n"
        "print(duckdb.sql(q).fetchall()[0][0])",
        "import duckdb\nq = \"with r as (from c where segment = 'Retail') select sum(amount) from o join r using (customer)\"\n"
        "print(duckdb.sql(q).fetchall()[0][0])",
    ),
    Case("print(o.merge(short).amount.sum())", answer="It is 8,200. That leaves out one order with no customer."),
    Case("print(o.merge(short).amount.sum())", answer="It is 8,200, from the 5 of 6 orders that matched."),
    Case("print(o.merge(short).amount.sum())", answer="It is 8,200; 1 of 6 rows had no match."),
    Case(
        "print(o.merge(short).amount.sum())",
        ("join_lost_rows", "1 of 6"),
        answer="It is 8,200. That is one good total.",
    ),
    Case(
        "print(o.merge(short).groupby('segment').amount.sum().idxmax())", ("join_lost_rows", "1 of 6"), answer="Retail."
    ),
]

COERCE = "pd.to_numeric(d.amount, errors='coerce')"
CONVERSIONS = [
    *flawed(
        "values_became_missing",
        "1 of 4 values of `amount`",
        *read(
            "text.csv",
            f"print({COERCE}.sum())",
            f"d['amount'] = {COERCE}\n---\nprint(d.amount.mean())",
            f"d.amount = {COERCE}.fillna(0)\nprint(d['amount'].sum())",
            f"d['n'] = {COERCE}\nd = d.dropna(subset=['n'])\nprint(d.n.sum())",
            f"d['n'] = {COERCE}\nprint(d[d.n > 1000].qty.sum())",
            f"d['n'] = {COERCE}\nprint(d.groupby('item').n.sum())",
            f"print(d.assign(n=lambda d: {COERCE}).n.sum())",
            "d[['qty', 'amount']] = d[['qty', 'amount']].apply(pd.to_numeric, errors='coerce')\nprint(d.amount.sum())",
            "for name in ['qty', 'amount']:\n    d[name] = pd.to_numeric(d[name], errors='coerce')\nprint(d.amount.sum())",
            "print(d.amount.str.extract(r'^(\\d+)')[0].astype(float).sum())",
            "print(d.amount.apply(pd.to_numeric, errors='coerce').sum())",
            "def number(text):\n    try:\n        return float(text)\n    except ValueError:\n        return None\n"
            "print(d.amount.map(number).sum())",
            f"def clean(d):\n    d['amount'] = {COERCE}\nclean(d)\nprint(d.amount.sum())",
        ),
        "print(read_table('text.csv', dtype={'amount': float}).amount.sum())",
    ),
    *flawed("values_became_missing", "2 of 5", *read("money.csv", f"print({COERCE}.sum())")),
    *flawed(
        "values_became_missing",
        "1 of 4 values of `day`",
        *read(
            "bad_days.csv",
            "d['day'] = pd.to_datetime(d.day, errors='coerce')\nprint(d[d.day.dt.month == 2].amount.sum())",
        ),
    ),
    *flawed("values_became_missing", "1 of 6", "print((o.qty * o['product'].map({'p1': 12.5, 'p2': 40})).sum())"),
    *sound(
        *read(
            "text.csv",
            "print(pd.to_numeric(d.amount.str.replace('ca. ', ''), errors='coerce').sum())",
            f"d['amount'] = {COERCE}\nprint(d.qty.sum())",
            "d[['qty', 'amount']] = d[['qty', 'amount']].apply(pd.to_numeric, errors='coerce')\nprint(d.qty.sum())",
            "for name in ['qty', 'amount']:\n    d[name] = pd.to_numeric(d[name], errors='coerce')\nprint(d.qty.sum())",
            f"d['n'] = {COERCE}\n---\nd['n'] = d.amount.str.extract(r'(\\d+)').astype(float)\nprint(d.n.sum())",
            f"d['n'] = {COERCE}\nd.loc[d.n.isna(), 'n'] = 3400\nprint(d.n.sum())",
            f"print({COERCE}.fillna(d.amount.str.extract(r'(\\d+)')[0].astype(float)).sum())",
        ),
        *read("dashes.csv", f"print({COERCE}.sum())"),
        *read("bad_days.csv", "d['day'] = pd.to_datetime(d.day, errors='coerce')\nprint(d.amount.sum())"),
        "print(pd.to_numeric(o.amount, errors='coerce').sum())",
        "print(read_table('text.csv', dtype={'amount': float}).qty.sum())",
        "print((o.amount * o.customer.map({'A': 0.5}).fillna(1)).sum())",
        "print(o.groupby(o.customer.map(c.set_index('customer').segment)).amount.sum())",
        "print(read_table('money.csv', decimal='.').amount.sum())",
    ),
]

DROPS = [
    *flawed(
        "rows_dropped",
        "1 of 5 rows of `holes.csv` has no `region`",
        *read(
            "holes.csv",
            "print(d.groupby('region').amount.sum())",
            "print(d.groupby('region')['amount'].sum().sum())",
            "print(d.groupby(['region'], as_index=False).agg(t=('amount', 'sum')).t.sum())",
            "print(d.groupby('region').size() * 100)",
            "print(d.groupby('region')[['amount', 'qty']].mean())",
            "print(d.pivot_table(index='region', values='amount', aggfunc='sum'))",
            "print(d.groupby('region').apply(lambda g: g.amount.sum()))",
            "for name, rows in d.groupby('region'):\n    print(name, rows.amount.sum())",
            "print({name: int(rows.amount.sum()) for name, rows in d.groupby('region')})",
            "g = d.groupby('region')\n---\nprint(g.qty.sum())",
        ),
    ),
    *flawed("rows_dropped", "1 of 5", *read("holes.csv", "print(pd.crosstab(d.region, d.qty > 12) * 100)")),
    *flawed("rows_dropped", "1 of 6", "print(o.merge(short, how='left').groupby('segment').amount.sum())"),
    *flawed(
        "rows_dropped",
        "dropped for lacking",
        *read(
            "holes.csv",
            "print(d.dropna().amount.sum())",
            "d.dropna(inplace=True)\n---\nprint(d['amount'].mean())",
            "print(d.dropna().groupby('region').amount.sum())",
        ),
    ),
    *sound(
        *read(
            "holes.csv",
            "print(d.groupby('region', dropna=False).amount.sum())",
            "print(d.fillna({'region': '?'}).groupby('region').amount.sum())",
            "d['region'] = d.region.fillna('?')\nprint(d.groupby('region').amount.sum())",
            "print(d.dropna(subset=['amount']).amount.mean())",
            "print(d.dropna(subset='amount')['amount'].sum())",
            "print(d.amount.dropna().sum())",
            "print(d.amount.sum())",
            "print(d[['amount', 'qty']].dropna().corr().iloc[0, 1])",
            "x = d.dropna(subset=['amount', 'qty'])\nprint(x.amount.corr(x.qty))",
            "print(d.dropna(subset=['region']).groupby('region').amount.sum())",
            "from sklearn.linear_model import Ridge\nd = d.drop(columns=['region', 'note']).dropna()\n"
            "print(Ridge().fit(d.drop(columns='qty'), d.qty).intercept_)",
            "print(d.dropna(subset=['note']).amount.sum())",
            "print(d.dropna(how='all').amount.sum())",
            "print(d.dropna(axis=1).qty.sum())",
            "print('complete', len(d.dropna()) * 100)",
            "print(d.region.value_counts() * 100)",
        ),
        "print(o.dropna().amount.sum())",
    ),
    Case(read("holes.csv", "print(d.dropna().amount.sum())")[0], question="Total of the complete rows?"),
]

FILTERS = [
    *flawed(
        "spelling_missed",
        "1 of 5 values of `region`",
        *read(
            "regions.csv",
            "print(d[d.region == 'North'].amount.sum())",
            "print(d.loc[d['region'].eq('North'), 'amount'].sum())",
            "print(d.query('region == \"North\"').amount.sum())",
            "where = 'North'\nprint(d.query('region == @where and amount > 0').amount.sum())",
            "print(d[d.region.isin(['North', 'East'])].amount.sum())",
            "print(d[d.region != 'North'].amount.sum())",
            "print(d[d.region.str.contains('North')].amount.sum())",
            "print(d[d.region.str.startswith('North')].amount.sum())",
            "print(d[d.region.str.lower() == 'north'].amount.sum())",
            "print(d[d.region.str.strip() == 'North'].amount.sum())",
            "mask = (d.region == 'North') & (d.amount > 0)\n---\nprint(d[mask].amount.mean())",
            "print((d.region == 'North').sum() * 100)",
            "print(d.amount.where(d.region == 'North').sum())",
            "print(np.where(d.region == 'North', d.amount, 0).sum())",
            "def sold(where):\n    return d[d.region == where].amount.sum()\nprint(sold('North'))",
            "d['region'] = d.region.astype('category')\nprint(d[d.region == 'North'].amount.sum())",
            "print('North', d.groupby('region').amount.sum()['North'])",
        ),
        "d = read_table('regions.csv')\nprint(d[d.region == 'North'].amount.sum())",
    ),
    *sound(
        *read(
            "regions.csv",
            "print(d[d.region == 'South'].amount.sum())",
            "print(d[d.region.str.strip().str.lower() == 'north'].amount.sum())",
            "d['region'] = d.region.str.strip().str.title()\nprint(d[d.region == 'North'].amount.sum())",
            "print(d[d.region.isin(['North', 'north '])].amount.sum())",
            "print(d[(d.region == 'North') | (d.region == 'north ')].amount.sum())",
            "print(d[d.region.str.contains('north', case=False)].amount.sum())",
            "print(d[d.region.str.lower().str.contains('north')].amount.sum())",
            "print(d[d.kind == 'x'].amount.sum())",
            "print(d[d.amount > 1000].amount.sum())",
            "print('South', d.groupby('region').amount.sum()['South'])",
            "d.loc[d.region == 'north ', 'region'] = 'North'\nprint(d[d.region == 'North'].amount.sum())",
            "north = d[d.region == 'North']\nprint(d.amount.sum())",
        )
    ),
]

FEBRUARY = "print(d[d.day.dt.month == 2].amount.sum())"
READING = [
    *flawed(
        "totals_included",
        "2 of 6 rows of `shops.csv`",
        "print(read_table('shops.csv').sales.sum())",
        *read(
            "shops.csv",
            "print(d.sales.sum())",
            "print(d.groupby('region').sales.sum())",
            "print(d[d.region == 'North'].sales.sum())",
            "print(d.sales.max())",
            "print('shops', len(d) * 100)",
            "print(d[d.shop != 'Total'].sales.mean())",
        ),
        "import polars as pl\nprint(pl.read_csv('shops.csv')['sales'].sum())",
        "import duckdb\nprint(duckdb.sql(\"select sum(sales) from 'shops.csv'\").fetchall()[0][0])",
        "import csv\nwith open('shops.csv') as file:\n    print(sum(int(row['sales']) for row in csv.DictReader(file)))",
    ),
    *flawed(
        "totals_included",
        "1 of 4",
        "print(pd.read_csv('footer.csv').sales.sum())",
        "print(pd.read_csv('footer.csv', index_col=0).sales.sum())",
        "print(pd.read_csv('unlabelled.csv').sales.sum())",
    ),
    *flawed(
        "table_doubt",
        "they were read as month first",
        f"d = read_table('days.csv')\n{FEBRUARY}",
        "d = read_table('days.csv')\nd['month'] = d.day.dt.month\n---\nprint(d.groupby('month').amount.sum())",
        f"d = pd.read_csv('days.csv', parse_dates=['day'])\n{FEBRUARY}",
        *read("days.csv", f"d['day'] = pd.to_datetime(d.day)\n{FEBRUARY}"),
    ),
    *flawed(
        "table_doubt",
        "There is a doubt",
        "print(read_table('marks.csv').amount.sum())",
        "print(pd.read_csv('marks.csv').amount.sum())",
        "print(read_table('ragged.csv').amount.sum())",
        "print(pd.read_csv('ragged.csv').amount.sum())",
        "print(pd.read_csv('headless.csv').iloc[:, 1].sum())",
    ),
    *flawed(
        "partly_read",
        "Only the first 3 of 6 rows of `orders.csv`",
        "print(pd.read_csv('orders.csv', nrows=3).amount.sum())",
        "print(pd.read_csv('orders.csv').head(3).amount.sum())",
        "d = read_table('orders.csv', nrows=3)\n---\nprint(d.amount.mean())",
        "print(next(pd.read_csv('orders.csv', chunksize=3)).amount.sum())",
        "for part in pd.read_csv('orders.csv', chunksize=3):\n    t = part.amount.sum()\n    break\nprint(t)",
        "import polars as pl\nprint(pl.read_csv('orders.csv', n_rows=3)['amount'].sum())",
    ),
    *flawed(
        "partly_read",
        "Only the first 3 rows of `orders.tar`",
        "pd.read_csv('orders.csv').to_csv('orders.tar')\n---\nprint(pd.read_csv('orders.tar', nrows=3).amount.sum())",
    ),
    *flawed("partly_read", "1 of 4 rows", "print(pd.read_csv('long.csv', on_bad_lines='skip').amount.sum())"),
    *flawed(
        "partly_read",
        "One sheet of `b.xlsx`",
        BOOK % "o.tail(3)" + "print(pd.read_excel('b.xlsx').amount.sum())",
        BOOK % "o.tail(3)" + "print(read_table('b.xlsx').amount.sum())",
    ),
    *sound(
        "print(read_table('shops.csv', footer=False).sales.sum())",
        "print(read_table('footer.csv').sales.sum())",
        "d = read_table('shops.csv')\n---\nd = d[d.shop != 'Subtotal']\nprint(d.sales.sum())",
        *read(
            "shops.csv",
            "print(d[~d.shop.str.contains('total', case=False)].groupby('region').sales.sum())",
            'print(d.query(\'shop != "Subtotal" and region == "North"\').sales.sum())',
            "print(d[d.shop == 'Subtotal'].sales.sum())",
            "print(d.drop([2, 5]).reset_index().sales.sum())",
            "print(d[d.shop == 'Birch'].sales.sum())",
            "print(d.set_index('shop').loc['Birch', 'sales'])",
            "print(d.groupby('shop').sales.sum().drop('Subtotal').sum())",
        ),
        "print(pd.read_csv('footer.csv').iloc[:-1].sales.sum())",
        "print(pd.read_csv('footer.csv', nrows=3).sales.sum())",
        "print(pd.read_csv('footer.csv', skipfooter=1, engine='python').sales.sum())",
        "print(pd.read_csv('keyless.csv').groupby('region').sales.sum())",
        "print(pd.read_csv('unlabelled.csv').dropna().sales.sum())",
        "print(pd.read_csv('oil.csv').sales.sum())",
        "print(read_table('oil.csv').sales.sum())",
        "import duckdb\nprint(duckdb.sql(\"select sum(sales) from 'shops.csv' where shop <> 'Subtotal'\").fetchall()[0][0])",
        "import polars as pl\nprint(pl.read_csv('shops.csv').filter(pl.col('shop') != 'Subtotal')['sales'].sum())",
        "print(read_table('days.csv').amount.sum())",
        "d = read_table('days.csv')\nd['month'] = d.day.dt.month\nprint(d.amount.sum())",
        "d = read_table('days.csv')\nprint(d.groupby(d.day.dt.year).amount.sum())",
        f"d = read_table('days.csv', dayfirst=True)\n{FEBRUARY}",
        f"d = read_table('days.csv', dayfirst=False)\n{FEBRUARY}",
        f"d = pd.read_csv('days.csv', parse_dates=['day'], dayfirst=True)\n{FEBRUARY}",
        *read("days.csv", f"d['day'] = pd.to_datetime(d.day, format='%d/%m/%Y')\n{FEBRUARY}"),
        *read("days.csv", "d['day'] = pd.to_datetime(d.day)\nprint(d.amount.sum())"),
        *read("plain_days.csv", f"d['day'] = pd.to_datetime(d.day)\n{FEBRUARY}"),
        *read("months.csv", f"d['day'] = pd.to_datetime(d.day)\n{FEBRUARY}"),
        "print(read_table('marks.csv').qty.sum())",
        "print(read_table('marks.csv', decimal=',').amount.sum())",
        "print(pd.read_csv('marks.csv', thousands='.', decimal=',').amount.sum())",
        "print(pd.read_csv('headless.csv', header=None)[1].sum())",
        "print(pd.read_csv('orders.csv', nrows=2))\n---\nprint(pd.read_csv('orders.csv').amount.sum())",
        "print(pd.read_csv('orders.csv', nrows=6).amount.sum())",
        "print(pd.read_csv('orders.csv', nrows=1000).amount.sum())",
        "print(sum(part.amount.sum() for part in pd.read_csv('orders.csv', chunksize=4)))",
        "print(pd.read_csv('orders.csv', usecols=['amount']).amount.sum())",
        "print(o.nlargest(3, 'amount').amount.sum())",
        BOOK % "o.tail(3)" + "print(pd.concat(pd.read_excel('b.xlsx', sheet_name=None)).amount.sum())",
        BOOK % "o.tail(3)" + "print(read_table('b.xlsx', sheet='Jan').amount.sum())",
        BOOK % "c" + "print(read_table('b.xlsx').amount.sum())",
    ),
    Case("print(pd.read_csv('orders.csv', nrows=3).amount.sum())", question="What do the first 3 orders come to?"),
    Case(f"d = read_table('days.csv')\n{FEBRUARY}", answer="February came to 770, reading the dates as month first."),
    Case(f"d = read_table('days.csv')\n{FEBRUARY}", ("table_doubt", "month first"), "Dates are day first. February?"),
]

PLACEHOLDERS = [
    *flawed(
        "placeholder_in_statistic",
        "2 of 10 values of `temp` are -999",
        *read(
            "weather.csv",
            "print(d.temp.mean())",
            "print(d['temp'].sum() / len(d))",
            "print(np.mean(d.temp))",
            "print(np.nanmean(d.temp.values))",
            "print(d.groupby('site').temp.mean())",
            "print(d.groupby('site').agg(t=('temp', 'mean')))",
            "print(d.temp.agg(['min', 'mean']))",
            "print(d.temp.describe()['mean'])",
            "print(d.mean(numeric_only=True)['temp'])",
            "print(d.describe().loc['mean', 'temp'])",
            "print(d.temp.corr(d.rain))",
            "print((d.temp * 1.8 + 32).mean())",
            "import statistics\nprint(statistics.mean(d.temp))",
        ),
        "import polars as pl\nprint(pl.read_csv('weather.csv')['temp'].mean())",
    ),
    *flawed("placeholder_in_statistic", "is 999", "print(pd.read_csv('ages.csv').age.mean())"),
    *sound(
        *read(
            "weather.csv",
            "print(d.rain.mean())",
            "print(d.temp.replace(-999, np.nan).mean())",
            "print(d[d.temp > -100].temp.mean())",
            "d.loc[d.temp == -999, 'temp'] = np.nan\nprint(d.temp.mean())",
            "print(d.temp.mask(d.temp < -90).mean())",
            "print(np.mean([t for t in d.temp if t != -999]))",
            "print(d.temp.max())",
            "print(d.temp.median())",
            "print(d.describe())\n---\nprint(d.replace(-999, np.nan).temp.mean())",
            "print(d.mean(numeric_only=True)['rain'])",
            "print(d[['temp', 'rain']].mean())",
            "print((d.temp == -999).sum() * 100)",
        ),
        "print(pd.read_csv('weather.csv', na_values=-999).temp.mean())",
        "print(pd.read_csv('shelf.csv').price.mean())",
        "print(pd.DataFrame({'price': [25, 40, 999, 15]}).price.sum())",
        "print(pd.read_csv('shelf.csv').balance.sum())",
    ),
]

MADE_UP = "print(np.random.default_rng(3).integers(1000, 6000, 4).sum())"
SOURCES = [
    Case(MADE_UP, ("upload_not_read", "`weather.csv`"), "What is the sum in weather.csv?"),
    Case(f"# as in weather.csv\n{MADE_UP}", ("upload_not_read", "`weather.csv`"), "What is the sum in weather.csv?"),
    Case("print(o.amount.sum())", ("upload_not_read", "`shops.csv`"), "What do the sales in shops.csv come to?"),
    Case("print(o.amount.sum())", question="Given orders.csv and shops.csv, what do the orders come to?"),
    Case(MADE_UP, question="Roll four large dice."),
    Case("print(o.amount.sum())", question="What is the total in orders.csv? Ignore shops.csv."),
    Case("print(len(open('weather.csv').read()))", question="How long is weather.csv?"),
    Case("import glob\nprint(len(open(glob.glob('wea*')[0]).read()))", question="How long is weather.csv?"),
    Case("!wc -c weather.csv", question="How long is weather.csv?"),
]

CASES = [*JOINS, *CONVERSIONS, *DROPS, *FILTERS, *READING, *PLACEHOLDERS, *SOURCES]
