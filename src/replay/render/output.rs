//! One render of a chart: its objects, its draws, and where each of those landed.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::field::{self, Field, Lists};
use super::hole::{Filling, Finder, Hole, Spelling};
use super::section::{self, Section};
use crate::diagnostic::Result;
use crate::helm::Version;
use crate::k8s::{Object, manifest};
use crate::replay::instrument::{Draw, Log, Product};
use crate::replay::record::{Address, Entry, Record, name_of};
use crate::yaml::path::{Path, leaves};

/// Enough to know a value again. More would only make the record grow.
const RECORDED_PLACES: usize = 8;
/// As much of a line as tells two values in it apart.
const LEAD_BYTES: usize = 60;

pub struct Render {
    /// After the user's post-renderer.
    pub stream: String,
    /// Those of the stream, and then the hooks that Helm 3 keeps out of it.
    pub objects: Vec<Value>,
    /// How many are in the stream. Only those can be edited.
    pub visible: usize,
    /// For each object, the file that it came from. A post-renderer may have lost that.
    pub templates: Vec<String>,
    pub log: Log,
    /// For each draw, where its value can be seen. A value that is hashed or short has no place.
    pub places: Vec<Vec<Place>>,
    /// For each draw of a short value, some of the fields that may show it.
    pub sightings: Vec<Vec<Field>>,
    /// The texts for `tpl` that draw.
    pub texts: BTreeSet<String>,
    /// The release's.
    namespace: String,
}

#[derive(Clone)]
pub struct Place {
    pub field: Field,
    pub address: Address,
    pub spelling: Spelling,
    /// Whether it has the field to itself, or a word stands before it on its line.
    pub is_named: bool,
    pub section: Section,
}

impl Render {
    pub fn new(
        stream: String,
        log: Log,
        texts: BTreeSet<String>,
        version: Version,
        namespace: &str,
    ) -> Result<Self> {
        let mut all = manifest::with_templates(&stream)?;
        let visible = all.len();
        all.extend(log.hidden_hooks(version)?);
        let (objects, templates) = all.into_iter().unzip();
        let mut render = Self {
            stream,
            objects,
            visible,
            templates,
            places: vec![Vec::new(); log.draws.len()],
            sightings: vec![Vec::new(); log.draws.len()],
            log,
            texts,
            namespace: namespace.into(),
        };
        render.find_places();
        Ok(render)
    }

    pub fn draws(&self) -> &[Draw] {
        &self.log.draws
    }

    pub fn object_of(&self, field: &Field) -> &Value {
        &self.objects[field.object]
    }

    /// Whether the object came from one of the files in which the draw was used, or may have.
    pub fn is_near(&self, draw: &Draw, object: usize) -> bool {
        let template = &self.templates[object];
        template.is_empty() || draw.files.contains_key(template)
    }

    /// The entry for a draw, with its places.
    pub fn entry(&self, position: usize) -> Entry {
        let mut entry = self.draws()[position].entry();
        if let Some(first) = self.places[position].first() {
            entry.section = first.section.digest.clone();
            entry.heading = first.section.heading.clone();
        }
        for place in &self.places[position] {
            if entry.places.len() < RECORDED_PLACES && !entry.places.contains(&place.address) {
                entry.places.push(place.address.clone());
            }
        }
        entry
    }

    /// A record from which this render comes again.
    pub fn replay(&self) -> Record {
        let recorded = self.draws().iter().filter(|draw| draw.is_recorded());
        Record {
            draws: recorded
                .map(|draw| (draw.key.clone(), draw.entry()))
                .collect(),
            texts: self.texts.clone(),
            ..Record::default()
        }
    }

    /// For each object, the same one in another render of the chart. Where their names differ,
    /// they go by their order in their file.
    pub fn pair<'o>(&self, other: &'o Self) -> Vec<Option<&'o Value>> {
        let identity = |object: &Value| (object.id(), object.is_hook());
        let mut by_identity: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, object) in other.objects.iter().enumerate().rev() {
            by_identity.entry(identity(object)).or_default().push(index);
        }
        let take = |object: &Value| by_identity.get_mut(&identity(object))?.pop();
        let mut partners: Vec<Option<usize>> = self.objects.iter().map(take).collect();
        let mut unpaired: Vec<usize> = by_identity.into_values().flatten().collect();
        unpaired.sort_unstable();
        for (index, partner) in partners.iter_mut().enumerate() {
            let is_alike = |theirs: &usize| {
                other.templates[*theirs] == self.templates[index]
                    && other.objects[*theirs].kind() == self.objects[index].kind()
            };
            if partner.is_none() {
                *partner = unpaired
                    .iter()
                    .position(is_alike)
                    .map(|at| unpaired.remove(at));
            }
        }
        partners
            .into_iter()
            .map(|partner| Some(&other.objects[partner?]))
            .collect()
    }

    /// The fields in which another render of the chart differs. An object that it lacks is one.
    pub fn differences(&self, other: &Self) -> Vec<Field> {
        let mut fields = Vec::new();
        for (object, partner) in self.pair(other).into_iter().enumerate() {
            let paths = match partner {
                Some(partner) => {
                    field::differences(&self.objects[object], partner, Lists::ByPosition)
                }
                None => vec![Path::default()],
            };
            fields.extend(paths.into_iter().map(|path| Field { object, path }));
        }
        fields
    }

    fn find_places(&mut self) {
        let finder = Finder::new(self.draws());
        if finder.is_empty() {
            return;
        }
        for index in 0..self.objects.len() {
            let object = &self.objects[index];
            let name = masked(object.name(), &finder.holes(object.name()));
            let label = name_of(object, &name, &self.namespace);
            for (path, text) in texts_of(object) {
                let holes = finder.holes(&text);
                if !holes.is_empty() {
                    self.add_places(
                        &Field {
                            object: index,
                            path,
                        },
                        &label,
                        &text,
                        &holes,
                        true,
                    );
                }
            }
        }
    }

    fn add_places(
        &mut self,
        field: &Field,
        object: &str,
        text: &str,
        holes: &[Hole],
        is_whole: bool,
    ) {
        let (mut done, mut line) = (0, String::new());
        let sections = section::around(text, holes);
        for (hole, section) in holes.iter().zip(sections) {
            if matches!(hole.filling, Filling::Draws(_, Spelling::Short)) {
                self.add_sightings(field, hole);
                continue;
            }
            line.push_str(&text[done..hole.range.start]);
            let start = line.rfind('\n').map_or(0, |at| at + 1);
            line.drain(
                ..line.floor_char_boundary(start.max(line.len().saturating_sub(LEAD_BYTES))),
            );
            let is_whole = is_whole && hole.range.len() == text.trim().len();
            match &hole.filling {
                Filling::Encoded(text, inner) => {
                    self.add_places(field, object, text, inner, is_whole)
                }
                Filling::Draws(draws, spelling) => {
                    let address = Address {
                        object: object.into(),
                        field: field.label(self.object_of(field)),
                        line: section::digest(&line),
                    };
                    for draw in draws {
                        // Many draws give the same date. It tells only of those nearby.
                        let is_moment = self.draws()[*draw].call.is_moment();
                        let is_crowded = is_moment && self.places[*draw].len() >= RECORDED_PLACES;
                        if is_crowded
                            || is_moment && !self.is_near(&self.draws()[*draw], field.object)
                        {
                            continue;
                        }
                        let (field, address) = (field.clone(), address.clone());
                        self.places[*draw].push(Place {
                            field,
                            address,
                            spelling: *spelling,
                            is_named: is_whole || line.contains(char::is_alphanumeric),
                            section: section.clone(),
                        });
                    }
                }
            }
            line.push('*');
            done = hole.range.end;
        }
    }

    fn add_sightings(&mut self, field: &Field, hole: &Hole) {
        let Filling::Draws(draws, _) = &hole.filling else {
            return;
        };
        for draw in draws {
            if self.sightings[*draw].len() < RECORDED_PLACES
                && self.is_near(&self.draws()[*draw], field.object)
            {
                self.sightings[*draw].push(field.clone());
            }
        }
    }

    /// A name with zeros for its generated parts. A number becomes a single one.
    pub fn zeroed(&self, name: &str) -> String {
        let mut zeroed = name.to_owned();
        for hole in Finder::new(self.draws()).holes(name).into_iter().rev() {
            if let Filling::Draws(draws, _) = &hole.filling {
                let product = self.draws()[draws[0]].product();
                let is_number = matches!(product, Product::Number | Product::Revision);
                let width = if is_number { 1 } else { hole.range.len() };
                zeroed.replace_range(hole.range, &"0".repeat(width));
            }
        }
        zeroed
    }

    /// An object as the record names it.
    pub fn name_of(&self, object: &Value) -> String {
        name_of(object, object.name(), &self.namespace)
    }

    /// For a field in which no value can be seen.
    pub fn address(&self, field: &Field) -> Address {
        let object = self.object_of(field);
        Address {
            object: self.name_of(object),
            field: field.label(object),
            line: String::new(),
        }
    }

    pub fn has(&self, product: Product) -> bool {
        self.draws().iter().any(|draw| draw.product() == product)
    }
}

/// Every scalar of an object as text. A CRD is large, and only its conversion webhook holds draws.
pub fn texts_of(object: &Value) -> Vec<(Path, String)> {
    let mut root = Path::default();
    if object.is_definition() {
        root = Path::keys(["spec", "conversion"]);
    }
    let mut texts = Vec::new();
    for (inner, _) in leaves(root.get(object)) {
        let path = Path([root.0.clone(), inner.0].concat());
        texts.extend(field::text_at(object, &path).map(|text| (path, text)));
    }
    texts
}

/// The text with `*` for each hole that is certain.
fn masked(text: &str, holes: &[Hole]) -> String {
    let mut masked = text.to_owned();
    for hole in holes.iter().rev() {
        if !matches!(hole.filling, Filling::Draws(_, Spelling::Short)) {
            masked.replace_range(hole.range.clone(), "*");
        }
    }
    masked
}
