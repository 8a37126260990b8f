//! The part of Service Bus's SQL that Event Grid's filters can say.

use crate::design::{Comparison, Expression, Literal, Wildcard};

/// Event Grid joins filters with AND. Each tests one property against any of some values, or the opposite.
pub fn fits_event_grid(expression: &Expression) -> bool {
    match expression {
        Expression::All(parts) => parts.iter().all(fits_event_grid),
        Expression::Not(inner) => tested_property(inner).is_some(),
        _ => tested_property(expression).is_some(),
    }
}

fn tested_property(expression: &Expression) -> Option<&str> {
    let property = match expression {
        Expression::Any(parts) => {
            let first = tested_property(parts.first()?)?;
            return parts.iter().all(|part| tested_property(part) == Some(first)).then_some(first);
        }
        Expression::Compare(comparison, sides) => match &sides[1] {
            Expression::Constant(Some(Literal::Number(_))) => &sides[0],
            Expression::Constant(Some(_)) if *comparison == Comparison::Equal => &sides[0],
            _ => return None,
        },
        // Only begins with, ends with and contains.
        Expression::Like(inner, pattern)
            if !pattern
                .iter()
                .rev()
                .skip(1)
                .rev()
                .skip(1)
                .any(|&part| part == Wildcard::AnyRun) =>
        {
            inner
        }
        Expression::IsNull(inner) => inner,
        _ => return None,
    };
    if let Expression::Property(name) = property { Some(name) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reading::sql::parse;

    #[test]
    fn event_grid_takes_no_or_across_properties() {
        for (text, fits) in [
            ("a in (1, 2) and b like 'x%' and c <> 'y'", true),
            ("a = 1 or b = 2", false),
            ("a like 'x%y'", false),
            ("a + 1 = 2", false),
            ("a > 'x'", false),
        ] {
            assert_eq!(fits_event_grid(&parse(text).unwrap()), fits, "{text}");
        }
    }
}
