fn main() -> std::process::ExitCode {
    callcost::cli::main()
}
