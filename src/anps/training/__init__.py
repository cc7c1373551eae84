"""The driver, the collectors and evaluation. Nothing here touches a file."""
