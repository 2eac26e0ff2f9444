//! Lets a second process resolve every name as the node does, under a name of its own.
//!
//! r2r cannot say what a name resolves to, so that process is given the node's namespace and
//! remappings. What depends on the node's own name is written out: `~`, and a rule for one node.

use std::ffi::OsString;

/// The node's name and namespace, after remapping.
#[derive(Clone)]
pub(crate) struct Identity {
    name: String,
    namespace: String,
    pub(crate) full: String,
}

impl Identity {
    pub(crate) fn of(node: &r2r::Node) -> r2r::Result<Identity> {
        Ok(Identity {
            name: node.name()?,
            namespace: node.namespace()?,
            full: node.fully_qualified_name()?,
        })
    }

    /// `text` with the node's private names written out.
    pub(crate) fn expand(&self, text: &str) -> String {
        let text = text.replace('~', &self.full);
        text.replace("{node}", &self.name)
    }

    /// The command line of a hidden node, named with `suffix`, that has the remappings and the
    /// security enclave among the node's `args`. It keeps no log.
    pub(crate) fn args_of_helper(&self, suffix: &str, args: &[String]) -> Vec<OsString> {
        // The first rule that matches is used, so these two come before the node's.
        let mut rules = vec![
            format!("__node:=_{}_{suffix}", self.name),
            format!("__ns:={}", self.namespace),
        ];
        let mut helper = vec![
            "--ros-args",
            "--disable-rosout-logs",
            "--disable-external-lib-logs",
        ];
        for (flag, value) in args.iter().zip(args.iter().skip(1)) {
            match &**flag {
                "-e" | "--enclave" => helper.extend(["--enclave", value]),
                "-p" | "--param" | "--log-level" => {}
                // ROS still takes a rule that has no `-r` before it.
                _ if value.contains(":=") => rules.push(self.expand(self.for_any_node(value))),
                _ => {}
            }
        }
        helper.extend(rules.iter().flat_map(|rule| ["-r", rule]));
        helper.into_iter().map(OsString::from).collect()
    }

    /// `cell:a:=b` is a rule for the node `cell` alone.
    fn for_any_node<'a>(&self, rule: &'a str) -> &'a str {
        match rule.split_once(':') {
            Some((node, rest)) if node == self.name && rest.contains(":=") => rest,
            _ => rule,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_helper_gets_the_rules_and_the_enclave_and_no_parameter() {
        let node = Identity {
            name: "cell".into(),
            namespace: "/left".into(),
            full: "/left/cell".into(),
        };
        let args = "node old:=style --ros-args -p cell:=a.yaml --params-file b.yaml -e /site \
                    --log-level rcl:=debug -r cell:~/a:=b --remap cell:=c -r other:d:=e";
        let args: Vec<_> = args.split(' ').map(String::from).collect();
        assert_eq!(
            node.args_of_helper("x", &args)[3..].join(" ".as_ref()),
            "--enclave /site -r __node:=_cell_x -r __ns:=/left -r old:=style \
             -r /left/cell/a:=b -r cell:=c -r other:d:=e"
        );
    }
}
