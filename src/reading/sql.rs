//! Service Bus's SQL for filters.

use super::problem::Problem;
use super::reader::{Context, FromValue};
use super::value::Value;
use crate::design::{Comparison, Expression, Literal, Wildcard};

/// Service Bus's own limit.
const LONGEST: usize = 1024;
const DEEPEST: u32 = 32;
const SYSTEM_PROPERTIES: [&str; 9] = [
    "correlationid",
    "messageid",
    "sessionid",
    "to",
    "replyto",
    "replytosessionid",
    "label",
    "subject",
    "contenttype",
];
const KEYWORDS: [&str; 8] = ["and", "or", "not", "in", "like", "is", "exists", "escape"];
/// Longer signs come before those that they begin with.
const SIGNS: [(&str, Comparison, bool); 7] = [
    ("<>", Comparison::Equal, true),
    ("!=", Comparison::Equal, true),
    ("<=", Comparison::AtMost, false),
    (">=", Comparison::AtLeast, false),
    ("<", Comparison::Below, false),
    (">", Comparison::Above, false),
    ("=", Comparison::Equal, false),
];

type Parsed<T = Expression> = Result<T, String>;

impl FromValue for Expression {
    fn from_value(value: &Value, context: &Context) -> Result<Self, Problem> {
        parse(&String::from_value(value, context)?).map_err(|why| {
            Problem::new(format!("this filter cannot be read: {why}"))
                .at(&value.origin)
                .help("write it like \"kind = 'card' AND amount > 100\"")
        })
    }
}

pub fn parse(text: &str) -> Parsed {
    if text.chars().count() > LONGEST {
        return Err(format!("it is over the limit of {LONGEST} characters"));
    }
    let mut parser = Parser { rest: text.trim(), depth: 0 };
    let expression = parser.any()?;
    if !parser.rest.is_empty() {
        return parser.expected("AND, OR or the end");
    }
    match expression {
        Expression::Constant(Some(Literal::Number(_) | Literal::Text(_)))
        | Expression::Arithmetic(..) => Err("it compares nothing".into()),
        _ => Ok(expression),
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: u32,
}

fn negated(expression: Expression, is_negated: bool) -> Expression {
    if is_negated { Expression::Not(Box::new(expression)) } else { expression }
}

impl<'a> Parser<'a> {
    fn expected<T>(&self, what: &str) -> Parsed<T> {
        Err(match self.rest.split_whitespace().next() {
            Some(next) => format!("expected {what} at `{next}`"),
            None => format!("expected {what} at its end"),
        })
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn sign(&mut self, sign: &str) -> bool {
        self.rest.starts_with(sign).then(|| self.take(sign.len())).is_some()
    }

    fn need(&mut self, sign: &str) -> Parsed<()> {
        if self.sign(sign) { Ok(()) } else { self.expected(&format!("`{sign}`")) }
    }

    fn next_word(&self) -> &'a str {
        self.rest
            .split(|letter: char| !letter.is_alphanumeric() && !"_.$".contains(letter))
            .next()
            .unwrap_or_default()
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.next_word().eq_ignore_ascii_case(keyword).then(|| self.take(keyword.len())).is_some()
    }

    /// What stands between quotes or brackets. The closing one is doubled to mean itself.
    fn quoted(&mut self, open: char, close: char) -> Parsed<String> {
        let Some(mut rest) = self.rest.strip_prefix(open) else {
            return self.expected("text in single quotes");
        };
        let mut text = String::new();
        loop {
            let (part, after) =
                rest.split_once(close).ok_or_else(|| format!("a {open} is never closed"))?;
            text += part;
            let Some(again) = after.strip_prefix(close) else {
                self.rest = after.trim_start();
                return Ok(text);
            };
            text.push(close);
            rest = again;
        }
    }

    fn nested(&mut self, inner: fn(&mut Self) -> Parsed) -> Parsed {
        self.depth += 1;
        let parsed = if self.depth > DEEPEST {
            Err(format!("it is nested over {DEEPEST} deep"))
        } else {
            inner(self)
        };
        self.depth -= 1;
        parsed
    }

    fn joined(
        &mut self,
        keyword: &str,
        part: fn(&mut Self) -> Parsed,
        join: fn(Vec<Expression>) -> Expression,
    ) -> Parsed {
        let mut parts = vec![part(self)?];
        while self.keyword(keyword) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn any(&mut self) -> Parsed {
        self.joined(
            "or",
            |parser| parser.joined("and", Self::predicate, Expression::All),
            Expression::Any,
        )
    }

    fn predicate(&mut self) -> Parsed {
        if self.keyword("not") {
            return Ok(negated(self.nested(Self::predicate)?, true));
        } else if self.keyword("exists") {
            return Ok(negated(Expression::IsNull(Box::new(self.term()?)), true));
        }
        let left = self.sum()?;
        if let Some(&(_, comparison, is_negated)) = SIGNS.iter().find(|(sign, ..)| self.sign(sign))
        {
            return Ok(negated(
                Expression::Compare(comparison, Box::new([left, self.sum()?])),
                is_negated,
            ));
        }
        let (is_test, is_negated) = (self.keyword("is"), self.keyword("not"));
        let test = if is_test {
            if self.keyword("null") {
                Expression::IsNull(Box::new(left))
            } else {
                return self.expected("NULL");
            }
        } else if self.keyword("in") {
            self.members(&left)?
        } else if self.keyword("like") {
            Expression::Like(Box::new(left), self.pattern()?)
        } else if is_negated {
            return self.expected("IN or LIKE");
        } else {
            left
        };
        Ok(negated(test, is_negated))
    }

    fn members(&mut self, left: &Expression) -> Parsed {
        if !matches!(left, Expression::Property(_) | Expression::Constant(_)) {
            return Err("IN must test a property".into());
        }
        self.need("(")?;
        let mut members = Vec::new();
        while members.is_empty() || self.sign(",") {
            members.push(Expression::Compare(
                Comparison::Equal,
                Box::new([left.clone(), self.sum()?]),
            ));
        }
        self.need(")").map(|()| Expression::Any(members))
    }

    fn pattern(&mut self) -> Parsed<Vec<Wildcard>> {
        let text = self.quoted('\'', '\'')?;
        let escape =
            if self.keyword("escape") { self.quoted('\'', '\'')?.chars().next() } else { None };
        let (mut letters, mut pattern) = (text.chars(), Vec::new());
        while let Some(letter) = letters.next() {
            pattern.push(match letter {
                _ if Some(letter) == escape => Wildcard::Letter(
                    letters.next().ok_or("a pattern ends in its escape character")?,
                ),
                '%' => Wildcard::AnyRun,
                '_' => Wildcard::AnyLetter,
                _ => Wildcard::Letter(letter),
            });
        }
        Ok(pattern)
    }

    fn arithmetic(&mut self, signs: &[char], part: fn(&mut Self) -> Parsed) -> Parsed {
        let mut left = part(self)?;
        while let Some(sign) = self.rest.chars().next().filter(|sign| signs.contains(sign)) {
            self.take(1);
            left = Expression::Arithmetic(sign, Box::new([left, part(self)?]));
        }
        Ok(left)
    }

    fn sum(&mut self) -> Parsed {
        self.arithmetic(&['+', '-'], |parser| parser.arithmetic(&['*', '/', '%'], Self::term))
    }

    fn term(&mut self) -> Parsed {
        let constant = |literal| Ok(Expression::Constant(Some(literal)));
        if self.sign("(") {
            let inner = self.nested(Self::any)?;
            return self.need(")").map(|()| inner);
        } else if self.sign("-") {
            return match self.nested(Self::term)? {
                Expression::Constant(Some(Literal::Number(number))) => {
                    constant(Literal::Number(-number))
                }
                other => Ok(Expression::Arithmetic(
                    '-',
                    Box::new([constant(Literal::Number(0.0))?, other]),
                )),
            };
        } else if self.rest.starts_with('\'') {
            return constant(Literal::Text(self.quoted('\'', '\'')?));
        }
        let word = self.next_word().to_lowercase();
        if KEYWORDS.contains(&&*word) || (word.is_empty() && !self.rest.starts_with(['[', '"'])) {
            return self.expected("a property or a value");
        }
        self.take(self.next_word().len());
        match &*word {
            "null" => Ok(Expression::Constant(None)),
            "true" | "false" => constant(Literal::Bool(word == "true")),
            _ if word.starts_with(|first: char| first.is_ascii_digit() || first == '.') => {
                constant(Literal::Number(
                    word.parse().map_err(|_| format!("`{word}` is not a number"))?,
                ))
            }
            _ => self.property(word),
        }
    }

    fn property(&mut self, mut name: String) -> Parsed {
        if name.is_empty() || name.ends_with('.') {
            name += &if self.rest.starts_with('[') {
                self.quoted('[', ']')
            } else {
                self.quoted('"', '"')
            }?
            .to_lowercase();
        }
        match name.strip_prefix("sys.") {
            Some(system) if !SYSTEM_PROPERTIES.contains(&system) => {
                Err(format!("there is no system property `{system}`"))
            }
            _ => Ok(Expression::Property(name.strip_prefix("user.").unwrap_or(&name).into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::design::Filter;

    fn matches(text: &str, is_event_grid: bool) -> bool {
        let properties = [
            ("kind", Literal::Text("Card".into())),
            ("amount", Literal::Number(7.0)),
            ("a b", Literal::Text("5% o'clock".into())),
        ];
        let filter = Filter { expression: parse(text).unwrap(), is_event_grid };
        filter.matches(|name| {
            properties.iter().find(|(other, _)| *other == name).map(|(_, value)| value)
        })
    }

    #[test]
    fn only_what_is_true_matches() {
        // The filter, and whether it matches on Service Bus and on Event Grid.
        let cases = [
            ("KIND = 'Card'", true, true),
            ("user.kind = 'card'", false, true),
            ("amount + 1 * 2 = 9 and amount / 2 = 3 and -amount < -6", true, true),
            ("amount in (1, 7) and not kind in ('cash')", true, true),
            ("amount < 7 or amount > 7 or amount != 7", false, false),
            ("color <> 'red'", false, true),
            ("color not in ('red')", false, true),
            ("color not like '%red%'", false, false),
            ("color = 'red' or amount = 7", true, true),
            ("color is null and exists(kind) and kind is not null", true, true),
            ("kind like 'C_r%'", true, true),
            ("[a b] like '5!% o''%' escape '!'", true, true),
            ("kind like 'ar'", false, false),
            ("1=1", true, true),
        ];
        for (text, bus, grid) in cases {
            assert_eq!([matches(text, false), matches(text, true)], [bus, grid], "{text}");
        }
    }

    #[test]
    fn a_bad_filter_says_what_is_wrong() {
        let deep = "(".repeat(100);
        for (text, why) in [
            ("kind = ", "a value at its end"),
            ("kind == 'a'", "at `=`"),
            ("kind = 'a", "never closed"),
            ("sys.size > 1", "no system property"),
            ("5", "compares nothing"),
            ("(a in (1, 2)) in (true, false)", "must test a property"),
            (&deep, "nested"),
        ] {
            assert!(parse(text).unwrap_err().contains(why), "{text}");
        }
    }
}
