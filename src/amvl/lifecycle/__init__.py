"""Value, tiers and the policy that sets them. Nothing here touches the database."""
