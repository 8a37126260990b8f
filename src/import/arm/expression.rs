//! The syntax of what a template writes in square brackets.

use crate::import::json::Json;

const DEEPEST: usize = 64;

pub enum Expression {
    Literal(Json),
    /// The function's name is as written.
    Call(String, Vec<Expression>),
    /// A value, and the properties and indexes that follow it.
    Member {
        owner: Box<Expression>,
        /// The owner as it is written, if it has the same value wherever it stands in a template.
        constant: Option<String>,
        members: Vec<Expression>,
    },
}

pub fn parse(text: &str) -> Option<Expression> {
    let mut parser = Parser(text.trim());
    parser.expression(0).filter(|_| parser.0.is_empty())
}

struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn take(&mut self, sign: char) -> bool {
        self.0.strip_prefix(sign).map(|rest| self.0 = rest.trim_start()).is_some()
    }

    fn word(&mut self, also: &str) -> &'a str {
        let is_end = |letter: char| !letter.is_alphanumeric() && !also.contains(letter);
        let (word, rest) = self.0.split_at(self.0.find(is_end).unwrap_or(self.0.len()));
        self.0 = rest.trim_start();
        word
    }

    fn quoted(&mut self) -> Option<String> {
        let mut parts = Vec::new();
        while let Some(rest) = self.0.strip_prefix('\'') {
            let (part, rest) = rest.split_once('\'')?;
            parts.push(part);
            self.0 = rest;
        }
        self.0 = self.0.trim_start();
        Some(parts.join("'"))
    }

    fn expression(&mut self, depth: usize) -> Option<Expression> {
        if depth > DEEPEST {
            return None;
        } else if self.0.starts_with('\'') {
            return Some(Expression::Literal(self.quoted()?.into()));
        }
        let start = self.0;
        let word = self.word("_.-");
        if !self.take('(') {
            let literal =
                word.parse::<i64>().map(Json::from).or(word.parse::<bool>().map(Json::from));
            return literal.ok().map(Expression::Literal);
        }
        let mut arguments = Vec::new();
        while !self.take(')') {
            (arguments.is_empty() || self.take(',')).then_some(())?;
            arguments.push(self.expression(depth + 1)?);
        }
        let written = &start[..start.len() - self.0.len()];
        let (call, mut members) = (Expression::Call(word.into(), arguments), Vec::new());
        loop {
            if self.take('.') {
                members.push(Expression::Literal(self.word("_$").into()));
            } else if self.take('[') {
                members.push(self.expression(depth + 1)?);
                self.take(']').then_some(())?;
            } else {
                return Some(if members.is_empty() {
                    call
                } else {
                    let lower = written.to_lowercase();
                    let varies = lower.contains("copyindex") || lower.contains("reference");
                    Expression::Member {
                        owner: call.into(),
                        constant: (!varies).then(|| written.into()),
                        members,
                    }
                });
            }
        }
    }
}
