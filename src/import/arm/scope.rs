//! Evaluates a template's values, with its parameters, variables, loops and modules.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Map, json};

use super::expression::{self, Expression};
use super::{DEPLOYMENT, declared, functions, given_value};
use crate::import::json::{Json, Lookup, unknown};
use crate::import::resource::{names_in, same_name};

/// ARM's own limit.
const MOST_TURNS: i64 = 800;
const DEEPEST: u32 = 200;
/// Roughly in bytes of the values made.
const MOST_WORK: usize = 200 << 20;

/// The name and the index of each loop that is being run, the innermost last.
pub type Loops = Vec<(String, i64)>;

/// Ends cycles, and values that double at each step.
#[derive(Default)]
pub struct Budget {
    work: Cell<usize>,
    depth: Cell<u32>,
}

impl Budget {
    pub fn spend(&self, work: usize) -> bool {
        self.work.set(self.work.get().saturating_add(work));
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.work.get() > MOST_WORK
    }

    fn within(&self, make: impl FnOnce() -> Json) -> Json {
        if !self.spend(if self.depth.get() < DEEPEST { 0 } else { usize::MAX }) {
            return Json::Null;
        }
        self.depth.update(|depth| depth + 1);
        let value = make();
        self.depth.update(|depth| depth - 1);
        if self.spend(weight(&value, 0)) { value } else { Json::Null }
    }
}

fn weight(value: &Json, depth: u32) -> usize {
    let inner = |value| weight(value, depth + 1);
    size_of::<Json>()
        + match value {
            _ if depth > DEEPEST => MOST_WORK,
            Json::String(text) => text.len(),
            Json::Array(items) => items.iter().map(inner).sum(),
            Json::Object(entries) => {
                entries.iter().map(|(key, value)| key.len() + inner(value)).sum()
            }
            _ => 0,
        }
}

pub fn turn(copy: &Json, loops: &Loops, index: i64) -> Loops {
    [&loops[..], &[(copy.text_at("name").into(), index)]].concat()
}

pub struct Scope<'a> {
    template: &'a Json,
    given: Json,
    /// By function and argument.
    known: RefCell<BTreeMap<(&'static str, String), Json>>,
    /// By how they are written: the constant values whose members have been asked for.
    owners: RefCell<BTreeMap<String, Rc<Json>>>,
    pub budget: &'a Budget,
}

impl<'a> Scope<'a> {
    pub fn new(template: &'a Json, given: Json, budget: &'a Budget) -> Self {
        Self { template, given, known: RefCell::default(), owners: RefCell::default(), budget }
    }

    /// The scope of a nested deployment, unless it shares this one.
    pub fn inner<'b>(&'b self, deployment: &'b Json, loops: &Loops) -> Option<Scope<'b>> {
        let template = deployment.at("properties.template")?;
        let choice = deployment.text_at("properties.expressionEvaluationOptions.scope");
        if !choice.eq_ignore_ascii_case("inner") && self.template.at("languageVersion").is_none() {
            return None;
        }
        let passed =
            self.evaluate(deployment.at("properties.parameters").unwrap_or(&Json::Null), loops);
        let given = passed.entries().map(|(name, given)| (name.clone(), given_value(name, given)));
        Some(Scope::new(template, Json::Object(given.collect()), self.budget))
    }

    pub fn turns(&self, copy: &Json, loops: &Loops) -> Option<Vec<Loops>> {
        let count =
            self.evaluate(copy.at("count")?, loops).whole().filter(|&count| count <= MOST_TURNS)?;
        Some((0..count).map(|index| turn(copy, loops, index)).collect())
    }

    pub fn evaluate(&self, value: &Json, loops: &Loops) -> Json {
        self.budget.within(|| match value {
            Json::String(text) => {
                match text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                    Some(inside) if inside.starts_with('[') => format!("{inside}]").into(),
                    Some(inside) if self.budget.spend(inside.len()) => expression::parse(inside)
                        .map_or_else(|| unknown("expression"), |parsed| self.value(&parsed, loops)),
                    _ => value.clone(),
                }
            }
            Json::Array(items) => items.iter().map(|item| self.evaluate(item, loops)).collect(),
            Json::Object(entries) => {
                let mut made = Map::new();
                for (key, value) in entries {
                    if let Some(copies) = value.as_array().filter(|_| key == "copy") {
                        made.extend(
                            copies.iter().map(|copy| {
                                (copy.text_at("name").into(), self.copies(copy, loops))
                            }),
                        );
                    } else {
                        made.insert(
                            self.evaluate(&key.as_str().into(), loops).spoken(),
                            self.evaluate(value, loops),
                        );
                    }
                }
                made.into()
            }
            _ => value.clone(),
        })
    }

    fn copies(&self, copy: &Json, loops: &Loops) -> Json {
        match self.turns(copy, loops).zip(copy.at("input")) {
            Some((turns, input)) => turns.iter().map(|loops| self.evaluate(input, loops)).collect(),
            None => unknown(copy.text_at("name")),
        }
    }

    fn value(&self, expression: &Expression, loops: &Loops) -> Json {
        self.budget.within(|| match expression {
            Expression::Literal(value) => value.clone(),
            Expression::Member { owner, constant, members } => {
                self.member(&self.owner(owner, constant.as_deref(), loops), members, loops)
            }
            Expression::Call(name, arguments) => {
                self.call(&name.to_lowercase(), arguments, loops).unwrap_or_else(|| unknown(name))
            }
        })
    }

    /// A loop takes one item of a list at each turn, so the list must not be made or copied each time.
    fn owner(&self, owner: &Expression, constant: Option<&str>, loops: &Loops) -> Rc<Json> {
        let known = constant.and_then(|written| self.owners.borrow().get(written).cloned());
        known.unwrap_or_else(|| {
            let value = Rc::new(self.value(owner, loops));
            self.owners
                .borrow_mut()
                .extend(constant.map(|written| (written.into(), Rc::clone(&value))));
            value
        })
    }

    fn member(&self, owner: &Json, members: &[Expression], loops: &Loops) -> Json {
        let found = members.iter().fold(Cow::Borrowed(owner), |owner, member| {
            let member = self.value(member, loops);
            let inner = match owner {
                Cow::Borrowed(owner) => functions::member(owner, &member),
                Cow::Owned(_) => None,
            };
            inner.map(Cow::Borrowed).unwrap_or_else(|| {
                let owner = owner.as_str().filter(|_| owner.is_unknown()).unwrap_or("unknown");
                Cow::Owned(unknown(&format!("{owner:.100}-{:.100}", member.spoken())))
            })
        });
        found.into_owned()
    }

    fn call(&self, name: &str, arguments: &[Expression], loops: &Loops) -> Option<Json> {
        if let ("if", [condition, yes, no]) = (name, arguments) {
            let condition = self.value(condition, loops);
            return Some(match condition.flag() {
                Some(holds) => self.value(if holds { yes } else { no }, loops),
                None => unknown(condition.as_str().filter(|_| condition.is_unknown())?),
            });
        }
        let values: Vec<Json> =
            arguments.iter().map(|argument| self.value(argument, loops)).collect();
        let first = values.first().and_then(Json::as_str);
        match name {
            "parameters" => Some(self.once("parameters", first?, Self::parameter)),
            "variables" => Some(self.once("variables", first?, Self::variable)),
            "reference" => Some(self.once("reference", names_in(first?).last()?, Self::module)),
            "copyindex" => {
                let is_meant =
                    |name: &str| first.is_none_or(|wanted| wanted.eq_ignore_ascii_case(name));
                let (_, index) = loops.iter().rfind(|(name, _)| is_meant(name))?;
                Some(index.checked_add(values.last().and_then(Json::as_i64).unwrap_or(0))?.into())
            }
            _ => functions::call(name, &values),
        }
    }

    fn once(
        &self,
        function: &'static str,
        name: &str,
        find: fn(&Self, &str) -> Option<Json>,
    ) -> Json {
        let key = (function, name.to_lowercase());
        if let Some(value) = self.known.borrow().get(&key) {
            return value.clone();
        }
        // What is asked for while it is being worked out is unknown.
        self.known.borrow_mut().insert(key.clone(), unknown(name));
        let value = find(self, name).unwrap_or_else(|| unknown(name));
        self.known.borrow_mut().insert(key, value.clone());
        value
    }

    /// A secure one stays unknown, so that nothing made from it can reach the output.
    fn parameter(&self, name: &str) -> Option<Json> {
        let declared = self.template.at("parameters")?.key(name)?;
        if declared.text_at("type").to_lowercase().starts_with("secure") {
            return None;
        }
        let usual = || Some(self.evaluate(declared.key("defaultValue")?, &Loops::new()));
        let absent = || declared.at("nullable")?.flag()?.then_some(Json::Null);
        self.given
            .key(name)
            .filter(|given| !given.is_null())
            .cloned()
            .or_else(usual)
            .or_else(absent)
    }

    fn variable(&self, name: &str) -> Option<Json> {
        let (variables, loops) = (self.template.at("variables")?, Loops::new());
        match variables.items_at("copy").iter().find(|copy| same_name(copy.text_at("name"), name)) {
            Some(copy) => Some(self.copies(copy, &loops)),
            None => Some(self.evaluate(variables.key(name)?, &loops)),
        }
    }

    /// The outputs of a nested deployment, which is how Bicep's modules hand on names and ids.
    fn module(&self, name: &str) -> Option<Json> {
        let loops = Loops::new();
        let (_, deployment) = declared(self.template)
            .filter(|(_, resource)| resource.text_at("type").eq_ignore_ascii_case(DEPLOYMENT))
            .find(|(symbol, resource)| {
                *symbol == name
                    || same_name(
                        &self.evaluate(&resource.text_at("name").into(), &loops).spoken(),
                        name,
                    )
            })?;
        let inner = self.inner(deployment, &loops);
        let outputs = deployment.at("properties.template.outputs")?.entries();
        let open = outputs
            .filter(|(_, output)| !output.text_at("type").to_lowercase().starts_with("secure"));
        let values = open.map(|(name, output)| {
            (name.clone(), inner.as_ref().unwrap_or(self).evaluate(output, &loops))
        });
        Some(json!({ "outputs": values.collect::<Map<_, _>>() }))
    }
}
