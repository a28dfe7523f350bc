"""Amazon SNS's protocol, as a translation over the use cases that the JSON API has too."""
