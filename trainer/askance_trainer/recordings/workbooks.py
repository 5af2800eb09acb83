"""A workbook's sheets, saved as text so that they are read by the same rules as any export."""

import csv
import zipfile
from pathlib import Path

from askance.core.errors import AskanceError

WORKBOOKS = {".xls", ".xlsx", ".xlsm", ".xlsb", ".ods"}
MAX_UNPACKED_BYTES = 1 << 30


def save_sheets(path: Path, folder: Path) -> list[tuple[str, Path]]:
    """The name and the file of each visible sheet that holds anything, the longest first."""
    import python_calamine as calamine

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise AskanceError("it unpacks to over 1 GiB. Save its sheet as CSV.")
    saved = []
    try:
        with calamine.CalamineWorkbook.from_path(path) as workbook:
            for number, about in enumerate(workbook.sheets_metadata):
                is_table = about.typ == calamine.SheetTypeEnum.WorkSheet
                if is_table and about.visible == calamine.SheetVisibleEnum.Visible:
                    sheet = workbook.get_sheet_by_index(number, load_merged_cells=False)
                    file, count = folder / f"{number}.tsv", 0
                    with file.open("w", encoding="utf-8", newline="") as text:
                        writer = csv.writer(text, delimiter="\t")
                        for row in sheet.iter_rows() if sheet.height else ():
                            if row.count("") < len(row):
                                writer.writerow(map(_as_text, row))
                                count += 1
                    saved.append((count, about.name, file))
    except calamine.CalamineError as error:
        raise AskanceError(
            f"it cannot be read as a workbook ({error}). Save its sheet as CSV."
        ) from None
    saved.sort(key=lambda sheet: -sheet[0])
    if not saved or not saved[0][0]:
        raise AskanceError("the workbook is empty")
    return [(name, file) for count, name, file in saved if count]


def _as_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = str(int(cell)) if cell.is_integer() else repr(cell)
    # With three decimals, the point could be taken to separate thousands.
    return f"{text}0" if text[-4:-3] == "." else text
