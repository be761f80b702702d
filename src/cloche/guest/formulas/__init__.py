"""Keeps uploaded text from becoming a formula in a workbook.

openpyxl and XlsxWriter take any string that starts with "=" for a formula, and a string does not say where it came
from. So `scanning` finds such text in the uploads themselves, whichever library reads them later, `uploads` remembers
it, and `writers` asks before each formula is written.
"""
