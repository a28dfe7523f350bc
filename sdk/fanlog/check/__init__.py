"""What `fanlog admin check` does: it uses a deployment as a tenant would, and says where that fails."""
