use super::allow::check;

#[test]
fn shell_syntax_does_not_get_round_the_allow_list() {
    let allowed = ["ls", "grep", "echo"].map(String::from);
    let accepted = [
        "ls -l *.txt | grep -c 'a;b$(c)' && echo \"end$\" > out 2>&1",
        "ls\n\necho a\\;rm b#c;",
        "grep \"it's \\\"so\\\" \\$5\" < in &> out",
    ];
    for command in accepted.iter() {
        assert_eq!(check(command, &allowed), Ok(()));
    }
    let refused = [
        "rm x",
        "ls; rm x",
        "ls\nrm x",
        "ls & rm x",
        "ls||rm x",
        "ls &&>out rm x",
        "ls |&>out rm x",
        "ls \\>&rm x",
        "ls '>'&1",
        "echo $(rm x)",
        "echo \"`rm x`\"",
        "echo $'\\'' ; rm x #'",
        "ls <(rm x)",
        "ls() { rm x; }",
        "(rm x)",
        "PATH=. ls",
        "./ls",
        "l? x",
        "'rm' x",
        ">out rm x",
        "ls #'\nrm x\n#'",
        "ls \\\n#'\nrm x\n#'",
        "ls <<ls\n'\nls\nrm x\n'",
        "echo >&'$(rm x)'",
        "echo \\'; rm x; echo \\'",
        "if ls; then rm x; fi",
        "echo 'open",
    ];
    for command in refused.iter() {
        assert!(check(command, &allowed).is_err(), "{command}");
    }
}
