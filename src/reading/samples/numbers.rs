//! Numbers in any locale: `1234.5`, `1,234.5`, `1.234,5` and `1 234,5`.

use super::column::Column;
use crate::reading::units;

/// The number, if the cell is one with this decimal mark.
pub fn number(cell: &str, mark: char) -> Option<f64> {
    if cell.bytes().all(|byte| byte.is_ascii_digit()) {
        return cell.parse().ok();
    }
    let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
    let is_gap = |letter: char| letter.is_whitespace() || ".,'’".contains(letter);
    let groups: Vec<&str> = whole.split(is_gap).collect();
    let is_grouped = |first: &str, others: &[&str]| {
        (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && others.iter().all(|group| group.len() == 3)
    };
    match &groups[..] {
        [first, others @ ..] if !others.is_empty() && !is_grouped(first, others) => None,
        _ if fraction.is_empty() => units::number(&groups.concat()),
        _ => units::number(&format!("{}.{fraction}", groups.concat())),
    }
}

/// One cell that reads only one way settles it. Otherwise `1.234` is taken as a decimal only where
/// the file's separator goes with that.
pub fn decimal_mark(column: &Column) -> Result<char, String> {
    let (mut settled, mut doubtful) = (None, None);
    column.each_cell(|cell| {
        match (number(cell, '.'), number(cell, ',')) {
            (Some(_), None) => settled = settled.or(Some('.')),
            (None, Some(_)) => settled = settled.or(Some(',')),
            (one, other) if one != other => {
                let mark = if cell.contains('.') { '.' } else { ',' };
                let is_usual = (column.separator() == Some(b';')) == (mark == ',');
                doubtful = doubtful.take().or((!is_usual).then(|| cell.to_owned()));
            }
            _ => {}
        }
        Ok(())
    })?;
    match (settled, doubtful) {
        (Some(mark), _) => Ok(mark),
        (None, Some(cell)) => Err(format!(
            " has numbers like `{cell}`, which read two ways: add decimal = \"point\" or \"comma\""
        )),
        _ => Ok(if column.separator() == Some(b';') { ',' } else { '.' }),
    }
}
