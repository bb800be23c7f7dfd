from workbook_templates.kit.sheet import Book
from workbook_templates.synthetic_data import simulate_dif_table


def add_example(book: Book) -> None:
    sheet = book.add_sheet(
        "Population",
        "How far apart are two groups?",
        "The data is made up. The population table gives each group's mean, and the latent regression their "
        "difference, both with zero and perfect scores included and without measurement error. The plain "
        "formula turns each coefficient and its standard error, pasted into the yellow cells, into p.",
        (11, *(11,) * 7),
    )
    rows = simulate_dif_table()
    data = f"A23:G{22 + len(rows)}"
    sheet.add_table("A23", rows)
    sheet.add_function("A5", f'RASCH_POPULATION({data},"groups=Group")')
    sheet.add_function("A10", f'RASCH_LATENT({data},"covariates=Group")')
    sheet.add_caption("A14", "The same with plain formulas")
    sheet.add_headings("B15", "coefficient", "se", "p")
    sheet.set_values("B16", sheet.get_values("B11:C12"))
    sheet.fill_formula("D16:D17", "=2*NORMSDIST(-ABS(B16)/C16)")
    sheet.add_comparison("A20", ("D11:D12", "D16:D17"))
