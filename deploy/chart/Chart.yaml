apiVersion: v2
name: cloche
description: A self-hosted Code Interpreter, as identical nodes on PostgreSQL and S3
type: application
version: 0.2.0
appVersion: "0.2.0"
# Pods with a user namespace of their own are on by default from here.
kubeVersion: ">=1.33.0-0"
