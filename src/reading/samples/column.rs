//! Finds a column in a CSV file as spreadsheets save it. An error continues the file's name.

use csv::StringRecord;

use crate::reading::units::plain_word;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// A title, or Excel's `sep=;`, may stand above the header.
const MOST_TITLE_ROWS: usize = 20;
const SUMMARIES: [&str; 6] = ["total", "totals", "grandtotal", "subtotal", "sum", "average"];

pub struct Column<'a> {
    text: &'a str,
    separator: u8,
    header: StringRecord,
    /// Of the header among the rows, and of the column in the header.
    row: usize,
    position: usize,
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).trim(csv::Trim::All).flexible(true);
    // Text that is decoded already, in rows of any length, cannot fail.
    reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok)
}

impl<'a> Column<'a> {
    pub fn find(text: &'a str, name: &str) -> Result<Self, String> {
        let is_it = |cell: &str| !cell.is_empty() && plain_word(cell) == plain_word(name);
        let with = |separator| {
            let mut candidates = rows(text, separator).take(MOST_TITLE_ROWS).enumerate();
            candidates.find_map(|(row, header)| {
                let position = header
                    .iter()
                    .position(|cell| cell == name)
                    .or(header.iter().position(is_it))?;
                Some(Self { text, separator, header, row, position })
            })
        };
        // Of equals the last wins, so a lone column is not split at its decimal commas.
        let found =
            SEPARATORS.into_iter().filter_map(with).max_by_key(|column| column.header.len());
        let column = found.ok_or_else(|| {
            let headers =
                SEPARATORS.into_iter().filter_map(|separator| rows(text, separator).next());
            let header = headers.max_by_key(StringRecord::len).unwrap_or_default();
            format!(
                " has no column `{name}`; its first line has `{:.300}`",
                Vec::from_iter(&header).join("`, `")
            )
        })?;
        if column.header.iter().filter(|cell| *cell == &column.header[column.position]).count() > 1
        {
            return Err(format!(" has two columns `{name}`: rename one"));
        }
        Ok(column)
    }

    /// `None` if the file has one column.
    pub fn separator(&self) -> Option<u8> {
        (self.header.len() > 1).then_some(self.separator)
    }

    /// Visits the cells that are not empty, and adds the line to what `visit` refuses.
    pub fn each_cell(
        &self,
        mut visit: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<(), String> {
        for row in
            rows(self.text, self.separator).skip(self.row + 1).filter(|row| *row != self.header)
        {
            let mut cell = row.get(self.position).unwrap_or_default();
            if self.separator().is_none() {
                cell = cell.trim_end_matches([',', ';']);
            }
            let result = if cell.is_empty() {
                Ok(())
            } else if row.iter().skip(self.header.len()).any(|extra| !extra.is_empty()) {
                Err("it has more cells than the header; put a number with a comma in quotes".into())
            } else if SUMMARIES.contains(&&*plain_word(&row[0])) {
                Err(format!("the row `{}` is not a measurement; remove it", &row[0]))
            } else {
                visit(cell)
            };
            result.map_err(|why| format!(", line {}: {why}", self.line_of(&row)))?;
        }
        Ok(())
    }

    /// A row's position is where the one before it ended, which may be before line ends.
    fn line_of(&self, row: &StringRecord) -> u64 {
        let (line, byte) =
            row.position().map_or((0, 0), |position| (position.line(), position.byte()));
        let skipped =
            self.text.bytes().skip(byte as usize).take_while(|byte| b"\r\n".contains(byte));
        line + skipped.filter(|&byte| byte == b'\n').count() as u64
    }
}
