"""What each result's page says, as blocks of content. No markup here."""
