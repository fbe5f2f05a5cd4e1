//! A safe wrapper around libyaml's parser. All of becalm's unsafe YAML code is here.

#![allow(unsafe_code, clippy::unsafe_removed_from_name)]

use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use unsafe_libyaml as sys;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    DocumentStart,
    Start { mapping: bool, flow: bool },
    End,
    Scalar { plain: bool },
    Alias,
    StreamEnd,
    Other,
}

pub struct Event {
    pub kind: Kind,
    pub span: Range<usize>,
    pub anchor: Option<String>,
    pub tag: Option<String>,
    /// A scalar's value, or the anchor that an alias names.
    pub text: String,
}

pub struct Events<'a> {
    /// From `Box::into_raw`: the parser points at itself, so it must neither move nor be uniquely borrowed.
    parser: *mut sys::yaml_parser_t,
    input: PhantomData<&'a str>,
}

impl<'a> Events<'a> {
    pub fn new(input: &'a str) -> Self {
        let parser = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast();
        // SAFETY: initialisation writes the whole parser and cannot fail, and `input` outlives it.
        unsafe {
            let _ = sys::yaml_parser_initialize(parser);
            sys::yaml_parser_set_encoding(parser, sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(parser, input.as_ptr(), input.len() as u64);
        }
        Self {
            parser,
            input: PhantomData,
        }
    }

    /// The next event, or the problem and its offset.
    pub fn next(&mut self) -> Result<Event, (String, usize)> {
        let mut raw = MaybeUninit::<sys::yaml_event_t>::uninit();
        // SAFETY: the parser is initialised. The event is read only on success, and deleted once copied.
        unsafe {
            if sys::yaml_parser_parse(self.parser, raw.as_mut_ptr()).fail {
                let parser = &*self.parser;
                let problem = string(parser.problem.cast()).unwrap_or_default();
                return Err((
                    problem,
                    parser.problem_mark.index.max(parser.problem_offset) as usize,
                ));
            }
            let event = copy(raw.assume_init_ref());
            sys::yaml_event_delete(raw.as_mut_ptr());
            Ok(event)
        }
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: the parser came from `new`, and nothing uses it after this.
        unsafe {
            sys::yaml_parser_delete(self.parser);
            drop(Box::from_raw(
                self.parser.cast::<MaybeUninit<sys::yaml_parser_t>>(),
            ));
        }
    }
}

/// # Safety
/// `raw` is a live event from the parser, so its type says which member of its union is set.
unsafe fn copy(raw: &sys::yaml_event_t) -> Event {
    let span = raw.start_mark.index as usize..raw.end_mark.index as usize;
    let mut event = Event {
        kind: Kind::Other,
        span,
        anchor: None,
        tag: None,
        text: String::new(),
    };
    unsafe {
        match raw.type_ {
            sys::YAML_DOCUMENT_START_EVENT => event.kind = Kind::DocumentStart,
            sys::YAML_STREAM_END_EVENT => event.kind = Kind::StreamEnd,
            sys::YAML_MAPPING_END_EVENT | sys::YAML_SEQUENCE_END_EVENT => event.kind = Kind::End,
            sys::YAML_MAPPING_START_EVENT => {
                let start = raw.data.mapping_start;
                event.kind = Kind::Start {
                    mapping: true,
                    flow: start.style == sys::YAML_FLOW_MAPPING_STYLE,
                };
                event.anchor = string(start.anchor);
            }
            sys::YAML_SEQUENCE_START_EVENT => {
                let start = raw.data.sequence_start;
                event.kind = Kind::Start {
                    mapping: false,
                    flow: start.style == sys::YAML_FLOW_SEQUENCE_STYLE,
                };
                event.anchor = string(start.anchor);
            }
            sys::YAML_SCALAR_EVENT => {
                let scalar = raw.data.scalar;
                let bytes = std::slice::from_raw_parts(scalar.value, scalar.length as usize);
                event.kind = Kind::Scalar {
                    plain: scalar.style == sys::YAML_PLAIN_SCALAR_STYLE,
                };
                event.text = String::from_utf8_lossy(bytes).into_owned();
                event.anchor = string(scalar.anchor);
                event.tag = string(scalar.tag);
            }
            sys::YAML_ALIAS_EVENT => {
                event.kind = Kind::Alias;
                event.text = string(raw.data.alias.anchor).unwrap_or_default();
            }
            _ => {}
        }
    }
    event
}

/// # Safety
/// `pointer` is null or points at a NUL-terminated string.
unsafe fn string(pointer: *const u8) -> Option<String> {
    (!pointer.is_null()).then(|| {
        unsafe { CStr::from_ptr(pointer.cast()) }
            .to_string_lossy()
            .into_owned()
    })
}
