from workbook_templates.kit.sheet import Book
from workbook_templates.synthetic_data import simulate_dif_table


def add_example(book: Book) -> None:
    sheet = book.add_sheet(
        "Raters",
        "Allow for the raters' severity",
        "The data is made up, with a row for each subject and rater. "
        "RASCH_FACETS measures the raters and the "
        "criteria on one scale, and RASCH_SUBJSTATS gives each subject a measure and a fair average.",
        (11, *(11,) * 20),
    )
    headings, *rows = simulate_dif_table()
    ratings = [[f"S{index // 2 + 1}", f"R{index % 3 + 1}", *row[2:]] for index, row in enumerate(rows)]
    address = f"A16:G{16 + len(ratings)}"
    sheet.add_table("A16", [["Student", "Rater", *headings[2:]], *ratings])
    sheet.add_function("A5", f'RASCH_FACETS({address},"Rater")')
    sheet.add_function("I16", f'RASCH_SUBJSTATS({address},"facets=Rater")')
