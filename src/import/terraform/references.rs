//! Finds the resource that an attribute refers to. A plan has no ids yet, only its configuration.

use rustc_hash::FxHashMap;

use crate::import::json::{Json, Lookup};

const MOST_STEPS: u32 = 64;

pub struct Instance<'a> {
    /// The address of its module, such as `module.bus["a"]`.
    pub module: &'a str,
    pub json: &'a Json,
    /// Its block in the configuration, which only a plan has.
    pub declaration: Option<&'a Json>,
}

pub struct Configuration<'a> {
    pub instances: Vec<Instance<'a>>,
    root: Option<&'a Json>,
    /// Positions of instances, by their address with and without its index.
    by_address: FxHashMap<&'a str, Vec<usize>>,
    /// The first at an address that has this index.
    by_index: FxHashMap<(&'a str, Option<&'a Json>), usize>,
}

impl<'a> Configuration<'a> {
    pub fn new(document: &'a Json) -> Self {
        let root = document.at("configuration.root_module");
        let (instances, by_address, by_index) = Default::default();
        let mut found = Self { instances, root, by_address, by_index };
        // A plan keeps what data sources have read in its prior state.
        for (path, only_data) in
            [("planned_values", false), ("values", false), ("prior_state.values", true)]
        {
            let root = document.at(path).and_then(|values| values.at("root_module"));
            root.into_iter().for_each(|root| found.collect(root, only_data));
        }
        found
    }

    fn collect(&mut self, module: &'a Json, only_data: bool) {
        let resources = module
            .items_at("resources")
            .iter()
            .filter(|json| !only_data || json.text_at("mode") == "data");
        let address = module.text_at("address");
        let identity = |json: &'a Json| ["mode", "type", "name"].map(|key| json.get(key));
        let blocks = self.module(address).map_or(&[][..], |own| own.items_at("resources"));
        let blocks: FxHashMap<_, _> = blocks.iter().map(|block| (identity(block), block)).collect();
        for json in resources {
            self.add(Instance {
                module: address,
                json,
                declaration: blocks.get(&identity(json)).copied(),
            });
        }
        module.items_at("child_modules").iter().for_each(|child| self.collect(child, only_data));
    }

    fn add(&mut self, instance: Instance<'a>) {
        let (address, position) = (instance.json.text_at("address"), self.instances.len());
        let own = address.strip_prefix(instance.module).unwrap_or(address);
        let whole = own.find('[').map(|at| &address[..address.len() - own.len() + at]);
        for address in whole.into_iter().chain([address]) {
            self.by_address.entry(address).or_default().push(position);
            self.by_index.entry((address, instance.json.get("index"))).or_insert(position);
        }
        self.instances.push(instance);
    }

    fn module(&self, address: &str) -> Option<&'a Json> {
        match split_module(address) {
            None => self.root,
            Some(_) => self.call(address)?.get("module"),
        }
    }

    fn call(&self, address: &str) -> Option<&'a Json> {
        let (parent, name) = split_module(address)?;
        self.module(parent)?.get("module_calls")?.get(name)
    }

    /// The one resource that an expression of `from` leads to, through variables and outputs.
    pub fn target(&self, from: &Instance, expression: &Json) -> Option<&Instance<'a>> {
        self.follow(from, from.module, expression, &mut { MOST_STEPS })
    }

    fn follow(
        &self,
        from: &Instance,
        module: &str,
        expression: &Json,
        steps: &mut u32,
    ) -> Option<&Instance<'a>> {
        *steps = steps.checked_sub(1)?;
        let within = |address: &str| {
            if module.is_empty() { address.into() } else { format!("{module}.{address}") }
        };
        expression.items_at("references").iter().filter_map(Json::as_str).find_map(|reference| {
            if let Some(variable) = reference.strip_prefix("var.") {
                let passed = self.call(module)?.get("expressions")?.get(variable)?;
                self.follow(from, split_module(module)?.0, passed, steps)
            } else if reference.starts_with("module.") {
                let (child, output) = reference.rsplit_once('.')?;
                let child = within(child);
                self.follow(
                    from,
                    &child,
                    self.module(&child)?.get("outputs")?.get(output)?.get("expression")?,
                    steps,
                )
            } else if reference == "each.value" {
                self.follow(from, module, from.declaration?.get("for_each_expression")?, steps)
            } else {
                self.instance(&within(reference), from.json.get("index"))
            }
        })
    }

    /// Of several made by `count` or `for_each`, it takes the one with the same index.
    fn instance(&self, address: &str, index: Option<&Json>) -> Option<&Instance<'a>> {
        let position = match self.by_address.get(address)?[..] {
            [only] => only,
            _ => *self.by_index.get(&(address, index))?,
        };
        Some(&self.instances[position])
    }
}

/// The address of the parent, and the name without its index.
fn split_module(address: &str) -> Option<(&str, &str)> {
    let (parent, last) =
        address.rsplit_once(".module.").or_else(|| Some(("", address.strip_prefix("module.")?)))?;
    Some((parent, last.split('[').next()?)).filter(|_| address.len() < 2000)
}
