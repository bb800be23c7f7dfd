from workbook_templates.kit.sheet import Book
from workbook_templates.synthetic_data import simulate_dif_table


def add_example(book: Book) -> None:
    sheet = book.add_sheet(
        "Testlets and splits",
        "Sum dependent items, and split an item by group",
        "The data is made up, with Q3 harder for group B. The options sum Q1 and Q2 into a testlet, and give "
        "each group its own Q3. RASCH_SCORE shows the scores that are then fitted, and the plain formulas "
        "make the same sum.",
        (11, *(11,) * 15),
    )
    rows = simulate_dif_table()
    last_row = 14 + len(rows)
    arguments = f'A15:G{last_row},"testlets=Q1+Q2; split=Q3:Group"'
    sheet.add_table("A15", rows)
    sheet.add_function("A5", f"RASCH_ITEMSTATS({arguments})")
    sheet.add_function("I15", f"RASCH_SCORE({arguments})")
    sheet.add_headings("P15", "Q1+Q2")
    sheet.fill_formula(f"P16:P{last_row}", "=C16+D16")
    sheet.add_comparison("A12", (f"J16:J{last_row}", f"P16:P{last_row}"))
