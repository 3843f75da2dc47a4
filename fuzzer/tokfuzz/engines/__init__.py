"""The engines, which generate the cases of a campaign."""
