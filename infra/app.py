"""What the CDK CLI runs. cdk-nag checks every synthesis, so a finding without a reason stops a deployment."""

from aws_cdk import App, Validations
from cdk_nag import AwsSolutionsChecks

from fanlog.cdk.options import InvalidOption
from infra.options import read_options
from infra.stack import FanlogStack


def main() -> None:
    app = App()
    try:
        options = read_options(app.node.get_all_context())
    except InvalidOption as error:
        raise SystemExit(f"Invalid stack option: {error}") from None
    FanlogStack(app, options=options)
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    app.synth()


if __name__ == "__main__":
    main()
