#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| becalm::fuzzing::template(text));
