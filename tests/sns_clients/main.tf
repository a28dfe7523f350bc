terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "fanlog_url" { type = string }
variable "webhook_url" { type = string }
variable "queue_arn" { type = string }
variable "least_total" {
  type    = number
  default = 100
}

provider "aws" {
  alias                       = "fanlog"
  profile                     = "fanlog"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true

  endpoints {
    sns = "${var.fanlog_url}/sns"
  }
}

resource "aws_sns_topic" "orders" {
  provider          = aws.fanlog
  name              = "orders"
  display_name      = "Orders"
  signature_version = 2
  tags              = { team = "shop" }
}

resource "aws_sns_topic" "ledger" {
  provider                    = aws.fanlog
  name                        = "ledger.fifo"
  fifo_topic                  = true
  content_based_deduplication = true
}

resource "aws_sns_topic_policy" "orders" {
  provider = aws.fanlog
  arn      = aws_sns_topic.orders.arn
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { AWS = "arn:aws:iam::222222222222:root" }
      Action    = "SNS:Publish"
      Resource  = aws_sns_topic.orders.arn
    }]
  })
}

resource "aws_sns_topic_subscription" "billing" {
  provider               = aws.fanlog
  topic_arn              = aws_sns_topic.orders.arn
  protocol               = "http"
  endpoint               = var.webhook_url
  endpoint_auto_confirms = true
  filter_policy          = jsonencode({ total = [{ numeric = [">", var.least_total] }] })
  redrive_policy         = jsonencode({ deadLetterTargetArn = "${var.queue_arn}-dead" })
  delivery_policy = jsonencode({
    healthyRetryPolicy = { minDelayTarget = 5, maxDelayTarget = 60, numRetries = 10 }
  })
}

resource "aws_sns_topic_subscription" "archive" {
  provider             = aws.fanlog
  topic_arn            = aws_sns_topic.orders.arn
  protocol             = "sqs"
  endpoint             = var.queue_arn
  raw_message_delivery = true
  filter_policy_scope  = "MessageBody"
  filter_policy        = jsonencode({ order = { region = ["eu"] } })
}
