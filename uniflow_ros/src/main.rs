//! The node.
fn main() {
    r2r::Context::create().unwrap();
}
