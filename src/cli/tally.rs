#![allow(unused)]

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(args: Args) -> crate::problem::Result<super::Exit> {
    todo!()
}
