"""Microsoft Foundry: prompt agents and toolboxes, around the OpenAI dialect."""
